"""What FunnelRank knows of a user and an item: its candidates, and their features."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from recbole.config import Config
from torch import Tensor

from recbole_ext.data.histories import Histories
from recbole_ext.ops.ranking import NO_ITEM, top_k
from recbole_ext.ops.similarity import nearest_items, principal_items
from recbole_ext.ops.sparse import union, weighted_sums

Features = dict[str, Tensor]
"""By name. Each broadcasts to [users, candidates]."""

_PRIOR = 10
"""Added to each count that divides, so that rare items don't pass for sure things."""
_LONGEST = 1000
"""Neighbours cost the square of a user's items, so a longer history lends only its last ones."""
_RECENT = 5
"""The events over which an item's weight in the recent history falls by e."""


@dataclass(frozen=True)
class Shortlist:
    items: Tensor
    """[users, candidates], filled up with NO_ITEM."""
    features: Tensor
    """[users, candidates, features]."""
    names: list[str]
    affinity: Tensor
    """[users, all items]: the score from 0 to 1 by which new items are shortlisted."""


class Evidence:
    """Counts and item-to-item models, made from `events` alone."""

    def __init__(
        self, config: Config, events: Histories, behaviors: list[str], n_items: int, gap: float
    ) -> None:
        """`gap` is the usual time between a user's events, or NaN if there are no times."""
        self.behaviors, self.n_items, self.gap = behaviors, n_items, gap
        self.n_candidates = min(config["n_candidates"], n_items)
        self.n_visited = 0 if config["exclude"] == "visited" else self.n_candidates * 4 // 5
        links = self._links(events)
        self.item_features = self._item_features(links)
        self.popularity = _to_unit(_tensor(links[-1].sum(0)).unsqueeze(0))

        links = self._links(events.where(events.ages() < _LONGEST))
        touched, k = (union(links) > 0).astype(np.float32), config["n_neighbours"]
        by_user = sp.diags_array(np.diff(touched.indptr).clip(1).astype(np.float32) ** -0.4)
        seen, bought = (by_user @ m * (m.sum(0) + _PRIOR) ** -0.5 for m in (touched, links[-1]))
        seen, bought = seen.tocsr(), bought.tocsr()
        self.neighbours = {
            "similar to": nearest_items(seen, seen, k).T.tocsr(),
            "bought with": nearest_items(seen, bought, k),
        }
        strengths, vectors = principal_items(seen, config["embedding_size"])
        # EASE's filter, with a penalty at which half of the directions kept pass by half.
        self.outputs = vectors * strengths / (strengths + strengths.median() + 1e-9)
        self.inputs = vectors * _tensor((touched.sum(0) + _PRIOR) ** -0.5).unsqueeze(1)
        self.echoes = (self.inputs * self.outputs).sum(1)

    def shortlist(self, events: Histories, extra: Tensor | None = None) -> Shortlist:
        """The candidates of each owner of `events`, followed by the [users, n] `extra` items."""
        links = self._links(events)
        profiles = dict(zip(self.behaviors, links, strict=True))
        if not np.isnan(self.gap):
            profiles["recent"] = self._matrix(events, np.exp(-events.ages() / _RECENT))
        stacked, shape = (
            sp.vstack(list(profiles.values()), "csr"),
            (len(profiles), events.count, -1),
        )
        own = torch.from_numpy(stacked.toarray()).view(shape)
        related = {
            name: torch.from_numpy((stacked @ model).toarray()).view(shape)
            for name, model in self.neighbours.items()
        }
        tastes = weighted_sums(stacked, self.inputs).view(shape)

        everything = [scores.sum(0) for scores in related.values()]
        everything.append((tastes.sum(0) @ self.outputs.T).addcmul_(own.sum(0), -self.echoes))
        affinity = (sum(map(_to_unit, everything)) + 0.01 * self.popularity) / 3.01
        items = self._candidates(affinity, own)
        items = items if extra is None else torch.cat([items, extra], dim=1)

        picks = items.expand(len(profiles), -1, -1)
        own, related = own.gather(2, picks), {k: v.gather(2, picks) for k, v in related.items()}
        vectors = F.embedding(items, self.outputs)
        related["in the taste of"] = torch.einsum("pbd,bcd->pbc", tastes, vectors)
        related["in the taste of"] -= own * self.echoes[items]

        features = {name: column[items] for name, column in self.item_features.items()}
        features |= self._user_features(links) | self._pair_features(events, items, own)
        for relation, scores in related.items():
            for profile, score in zip(profiles, scores, strict=True):
                features[f"{relation} {profile}"] = (100 * score).asinh()
                features[f"{relation} {profile}, scaled"] = _to_unit(score, among=self.n_candidates)
        features["affinity"] = affinity.gather(1, items)
        table = torch.stack([column.expand_as(items) for column in features.values()], dim=2)
        return Shortlist(items, table, list(features), affinity)

    def _candidates(self, affinity: Tensor, own: Tensor) -> Tensor:
        """Visited items, the deepest behavior first, and then new ones in the places left."""
        *visits, purchases = own[: len(self.behaviors)]
        depth = torch.zeros_like(affinity)
        for number, visited in enumerate(visits, start=1):
            torch.maximum(depth, visited * number, out=depth)
        priority = torch.add(affinity, depth, alpha=2).masked_fill_(purchases > 0, -torch.inf)
        first = top_k(priority, self.n_visited) if self.n_visited else depth[:, :0].long()
        first = first * (depth.gather(1, first) > 0)
        new = top_k(priority.masked_fill_(depth > 0, -torch.inf), self.n_candidates)
        both = torch.cat([first, new], dim=1)
        return both.gather(1, (both == NO_ITEM).argsort(dim=1, stable=True))[:, : self.n_candidates]

    def _item_features(self, links: list[sp.csr_array]) -> Features:
        """Counts are relative to the mean, so that they don't shift when purchases are hidden."""
        features = {}
        for name, matrix in zip(self.behaviors, links, strict=True):
            counts = matrix.sum(0)
            features[f"item's {name} count"] = np.log1p(4 * counts / max(counts.mean(), 1e-9))
            if matrix is not links[-1]:
                converted = matrix.multiply(links[-1]).sum(0)
                usual = (converted.sum() + 1) / (matrix.nnz + 1)
                rates = (converted / usual + _PRIOR) / (counts + _PRIOR)
                features[f"item's {name} conversion"] = np.log(rates)
        return {name: _tensor(column) for name, column in features.items()}

    def _user_features(self, links: list[sp.csr_array]) -> Features:
        features = {}
        for name, matrix in zip(self.behaviors, links, strict=True):
            counts = matrix.sum(1)
            features[f"user's {name} count"] = np.log1p(counts)
            if matrix is not links[-1]:
                converted = matrix.multiply(links[-1]).sum(1)
                features[f"user's {name} conversion"] = converted / (counts + 1)
                features[f"{name} share of user's purchases"] = converted / (links[-1].sum(1) + 1)
        return {name: _tensor(column).unsqueeze(1) for name, column in features.items()}

    def _pair_features(self, events: Histories, items: Tensor, own: Tensor) -> Features:
        """Whether the user has visited the item, and if there are times, how often and when."""
        features = {f"own {name}": own[k] for k, name in enumerate(self.behaviors[:-1])}
        if np.isnan(self.gap):
            return features
        ages = events.ages()
        lasts = events.time[np.arange(len(ages)) + ages]
        pauses = np.where(np.isnan(events.time), ages, (lasts - events.time) / self.gap)
        places = np.arange(events.count).repeat(items.shape[1]), items.numpy().flatten()
        for k, name in enumerate(self.behaviors[:-1]):
            chosen = events.behavior == k
            visits = events.where(chosen)
            is_last = visits.is_last_of_item()
            for label, values in {
                "repeats": np.ones(len(is_last)),
                "recency in events": is_last / (1 + np.log1p(ages[chosen])),
                "recency in time": is_last / (1 + np.log1p(pauses[chosen])),
            }.items():
                found = self._matrix(visits, values)[places]
                features[f"own {name} {label}"] = _tensor(found).view_as(items).log1p()
        return features

    def _links(self, events: Histories) -> list[sp.csr_array]:
        """Each behavior's users × items, as ones."""
        kinds = (events.where(events.behavior == k) for k in range(len(self.behaviors)))
        return [self._matrix(kind, np.ones(len(kind.item))).sign() for kind in kinds]

    def _matrix(self, events: Histories, values: np.ndarray) -> sp.csr_array:
        places = events.owner.astype(np.int32), events.item.astype(np.int32)
        return sp.csr_array((values.astype(np.float32), places), (events.count, self.n_items))


def _to_unit(scores: Tensor, among: int | None = None) -> Tensor:
    """Each row over the largest of its first `among` entries, with the negative ones at 0."""
    return scores.clamp_min(0).div_(scores[:, :among].amax(1, keepdim=True).clamp_min(1e-6))


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).float()
