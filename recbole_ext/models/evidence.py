"""What FunnelRank knows of a user and an item: its candidates, and their features."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from recbole.config import Config
from torch import Tensor

from recbole_ext.data.histories import Histories
from recbole_ext.models.item_models import PRIOR, ItemModels
from recbole_ext.ops.ranking import NO_ITEM, top_k, top_of_rows

Features = dict[str, Tensor]
"""By name. Each broadcasts to [users, candidates]."""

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
        self,
        config: Config,
        events: Histories,
        behaviors: list[str],
        n_items: int,
        gap: float | None,
        models: ItemModels | None = None,
    ) -> None:
        """`gap` is the usual time between a user's events. `models` may have been made before."""
        self.behaviors, self.n_items, self.gap = behaviors, n_items, gap
        self.n_candidates = min(config["n_candidates"], n_items)
        self.n_visited = 0 if config["exclude"] == "visited" else self.n_candidates * 4 // 5
        links = self._links(events)
        self.item_features = self._item_features(links)
        self.popularity = _to_unit(_tensor(links[-1].sum(0)).unsqueeze(0))
        self.models = models or ItemModels.fit(
            config, self._links(events.where(events.ages() < _LONGEST))
        )

    def shortlist(self, events: Histories, extra: Tensor | None = None) -> Shortlist:
        """The candidates of each owner of `events`, followed by the [users, n] `extra` items.

        A profile is a user's items in one behavior, or their recent ones. Only the affinity is
        made for all items: everything else stays sparse until the candidates are known.
        """
        links, models = self._links(events), self.models
        profiles = dict(zip(self.behaviors, links, strict=True))
        if self.gap is not None:
            profiles["recent"] = self._matrix(events, np.exp(-events.ages() / _RECENT))
        stacked = sp.vstack(list(profiles.values()), "csr")
        votes = {name: stacked @ model for name, model in models.neighbours.items()}
        tastes = models.tastes(stacked).unflatten(0, (len(profiles), -1))

        affinity = self._affinity(stacked, list(votes.values()), tastes.sum(0))
        items = self._candidates(affinity, links)
        items = items if extra is None else torch.cat([items, extra], dim=1)

        own, *found = at_items(items, [stacked, *votes.values()])
        related = dict(zip(votes, found, strict=True))
        by_taste = torch.einsum("pbd,bcd->pbc", tastes, F.embedding(items, models.vectors))
        related["in the taste of"] = by_taste - own * models.echoes[items]

        features = {name: column[items] for name, column in self.item_features.items()}
        features |= self._user_features(links) | self._pair_features(events, items, own)
        for relation, scores in related.items():
            for profile, score in zip(profiles, scores, strict=True):
                features[f"{relation} {profile}"] = _asinh(100 * score)
                features[f"{relation} {profile}, scaled"] = _to_unit(score, among=self.n_candidates)
        features["affinity"] = affinity.gather(1, items)
        table = torch.stack([column.expand_as(items) for column in features.values()], dim=2)
        return Shortlist(items, table, list(features), affinity)

    def _affinity(
        self, profiles: sp.csr_array, votes: list[sp.csr_array], tastes: Tensor
    ) -> Tensor:
        """The mean of the models' scores, each over its highest, with popularity to break ties."""
        count = len(tastes)
        rows = np.arange(profiles.shape[0], dtype=np.int32)
        adding = sp.csr_array((np.ones(len(rows), np.float32), (rows % count, rows)))

        affinity, own = tastes @ self.models.vectors.T, adding @ profiles
        _add(affinity, own, -own.data * self.models.echoes.numpy()[own.indices])
        scales = 1 / (3.01 * affinity.amax(1, keepdim=True).clamp_min(1e-6))
        torch.addcmul(self.popularity / 301, affinity.relu_(), scales, out=affinity)
        for total in (adding @ matrix for matrix in votes):
            counts = np.diff(total.indptr)
            peaks = np.maximum.reduceat(np.append(total.data, np.float32(0)), total.indptr[:-1])
            _add(affinity, total, total.data / (3.01 * peaks.clip(1e-6)).repeat(counts))
        return affinity

    def _candidates(self, affinity: Tensor, links: list[sp.csr_array]) -> Tensor:
        """Visited items, the deepest behavior first, and then new ones in the places left."""
        depths = links[-1] * len(links)
        for number, visits in enumerate(links[:-1], start=1):
            depths = depths.maximum(visits * number)
        rows, touched = (torch.from_numpy(axis).long() for axis in depths.tocoo().coords)
        kept, first_column = affinity[rows, touched], affinity[:, NO_ITEM].clone()
        new = top_k(affinity, self.n_candidates, excluded=(rows, touched))
        affinity[rows, touched], affinity[:, NO_ITEM] = kept, first_column

        priorities = np.where(depths.data < len(links), kept.numpy() + 2 * depths.data, -np.inf)
        best = top_of_rows(depths, priorities, self.n_visited)
        visited = torch.from_numpy(np.append(depths.indices, NO_ITEM)[best])
        both = torch.cat([visited, new], dim=1)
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
                rates = (converted / usual + PRIOR) / (counts + PRIOR)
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
        if self.gap is None:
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


def _add(table: Tensor, places: sp.csr_array, values: np.ndarray) -> None:
    """Add a value for each entry of `places`, which has the table's shape."""
    starts = np.arange(len(table)) * table.shape[1]
    table.numpy().ravel()[starts.repeat(np.diff(places.indptr)) + places.indices] += values


def at_items(items: Tensor, matrices: list[sp.csr_array]) -> list[Tensor]:
    """Each [profiles · users, all items] matrix at its users' `items`, as [profiles, users, n]."""
    (count, width), (height, n_items) = items.shape, matrices[0].shape
    slots = torch.from_numpy(np.zeros((count, n_items), np.int32))  # 0: not among the items.
    slots.scatter_(1, items, torch.arange(1, width + 1, dtype=torch.int32).expand_as(items))
    picks, rows = slots.gather(1, items).long(), np.arange(height)
    tables = []
    for matrix in matrices:
        cells = (rows % count * n_items).repeat(np.diff(matrix.indptr)) + matrix.indices
        entries = matrix.data, slots.numpy().take(cells), matrix.indptr
        table = torch.from_numpy(sp.csr_array(entries, (height, width + 1)).toarray())
        table = table.unflatten(0, (-1, count))
        tables.append(table.gather(2, picks.expand(len(table), -1, -1)))
    return tables


def _asinh(x: Tensor) -> Tensor:
    """`x.asinh()`, which has no vectorized form."""
    return (x.abs() + (x.square() + 1).sqrt()).log().copysign(x)


def _to_unit(scores: Tensor, among: int | None = None) -> Tensor:
    """Each row over the largest of its first `among` entries, with the negative ones at 0."""
    return scores.clamp_min(0).div_(scores[:, :among].amax(1, keepdim=True).clamp_min(1e-6))


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).float()
