"""FunnelRank: a shortlist for each user, ranked by a small network on features of the funnel.

docs/models/funnel_rank.md states the method.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from torch import Tensor, nn
from typing_extensions import Self

from recbole_ext.data.hiding import hide_purchases
from recbole_ext.data.histories import Histories, median_gap, ranges
from recbole_ext.data.known import KnownEvents
from recbole_ext.data.sizes import EVENTS, Sizes
from recbole_ext.errors import InputError
from recbole_ext.memory import Needs
from recbole_ext.models.base import RowScoring, Step, Stepwise
from recbole_ext.models.evidence import Evidence, at_items
from recbole_ext.models.item_models import ItemModels
from recbole_ext.ops.ranking import NO_ITEM, in_blocks, rows_at_once
from recbole_ext.ops.threads import on_threads

_ITEM_MODELS = "item_models"
_PATH_STEPS = 64


@dataclass(frozen=True)
class Lessons:
    """Shortlists on which a hidden purchase is to be found, ordered by user."""

    users: np.ndarray
    features: Tensor
    """[lessons, candidates, features]."""
    is_listed: Tensor
    """[lessons, candidates]: false where a short list is filled up."""
    is_bought: Tensor

    def of(self, users: Tensor) -> np.ndarray:
        """The rows of those users."""
        own = users.cpu().numpy()
        return ranges(self.users.searchsorted(own), self.users.searchsorted(own + 1))[1]


class _Standardize(nn.BatchNorm1d):
    def _apply(self, *args: Any, **options: Any) -> Self:
        """Each step reads the count of batches, so that stays on the host."""
        count = self.num_batches_tracked
        super()._apply(*args, **options)
        self.num_batches_tracked = count
        return self


class FunnelRank(Stepwise, GeneralRecommender, RowScoring):
    """Learns which of a user's visited and related items they buy, from purchases that it hides."""

    input_type = InputType.PAIRWISE
    reads_repeats = True

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        self.config, self.dataset = config, dataset
        self.events = dataset.training_histories()
        self._gap = median_gap(self.events.owner, self.events.time)
        saved = dataset.saved(_ITEM_MODELS)
        self.evidence = self._evidence(
            self.events, ItemModels.from_tensors(saved) if saved else None
        )
        self.feature_names = self.evidence.shortlist(self.events.of(np.zeros(1, int))).names
        size, width = len(self.feature_names), config["hidden_size"]
        self.standardize = _Standardize(size, eps=1e-2, momentum=None, affine=False)
        layers = nn.Linear(size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        self.ranker = nn.Sequential(*layers, nn.Linear(width, 1, bias=False))

    @classmethod
    def needs(cls, config: Config, sizes: Sizes) -> Needs:
        """Histories and item models, for all events and for a round; and the lessons."""
        rank, queries = min(config["embedding_size"], sizes.items), config["n_queries"]
        cells = min(queries, sizes.purchases) * min(config["n_candidates"], sizes.items)
        return {
            EVENTS: 120 * sizes.events,
            "embedding_size": 28 * rank * sizes.items,
            "n_queries": 2 * cells * 10 * sizes.behaviors,
        }

    def forward(self, features: Tensor) -> Tensor:
        """[users, candidates, features] → [users, candidates]."""
        rows = features.flatten(0, 1).to(next(self.parameters()))
        return self.ranker(self.standardize(rows)).view(features.shape[:2])

    def score_users(self, users: Tensor) -> Tensor:
        return self.score_histories(self.events.of(users.cpu().numpy())).to(users.device)

    def score_histories(self, events: Histories) -> Tensor:
        """Every item's score, as [owners, items].

        An item on the shortlist has its chance to be the one bought, given that one of them is.
        The others follow by affinity, from 0 down to -1.
        """
        blocks = []
        for rows in self._blocks(np.arange(events.count)):
            for shortlist in on_threads(lambda own: self.evidence.shortlist(events.of(own)), rows):
                logits = self(shortlist.features).cpu()
                chances = _log_chances(logits, shortlist.items != NO_ITEM).exp()
                blocks.append(shortlist.affinity.sub_(1).scatter_(1, shortlist.items, chances))
        return blocks[0] if len(blocks) == 1 else torch.cat(blocks)

    def servable_tensors(self) -> dict[str, dict[str, Tensor]]:
        return {_ITEM_MODELS: self.evidence.models.tensors()}

    def explain(self, events: Histories, items: Tensor) -> tuple[Tensor, Tensor]:
        """One owner's features of `items` and their effects, both as [items, features].

        The effects are integrated gradients. They add up to how far an item's logit is from that
        of the mean features on the owner's shortlist.
        """
        shortlist = self.evidence.shortlist(events, items.unsqueeze(0))
        candidates, features = shortlist.features[0].tensor_split([-len(items)])
        is_listed = shortlist.items[0, : len(candidates)] != NO_ITEM
        usual = candidates[is_listed].sum(0) / is_listed.sum().clamp_min(1)
        shares = (torch.arange(_PATH_STEPS).view(-1, 1, 1) + 0.5) / _PATH_STEPS
        with torch.enable_grad():
            path = torch.lerp(usual, features, shares).requires_grad_()
            (slopes,) = torch.autograd.grad(self(path).sum(), path)
        return features, slopes.mean(0) * (features - usual)

    def regroup(self, batches: Iterable[Interaction]) -> Iterator[Interaction]:
        """Join batches until they have `train_batch_size` lessons. Most visitors never buy."""
        users, count = [], 0
        for batch in batches:
            users.append(batch[self.USER_ID])
            count += len(self.lessons.of(users[-1]))
            if count >= self.config["train_batch_size"]:
                yield Interaction({self.USER_ID: torch.cat(users)})
                users, count = [], 0
        if count:
            yield Interaction({self.USER_ID: torch.cat(users)})

    def steps(self) -> list[Step]:
        return [Step(self.loss, list(self.parameters()))]

    def loss(self, batch: Interaction) -> Tensor:
        """The softmax cross-entropy of the lessons of the batch's users."""
        lessons = self.lessons
        rows = lessons.of(batch[self.USER_ID])
        logits = self(lessons.features[rows])
        is_listed, is_bought = (
            flags[rows].to(logits.device) for flags in (lessons.is_listed, lessons.is_bought)
        )
        losses = -(_log_chances(logits, is_listed) * is_bought).sum(1) / is_bought.sum(1)
        return losses.sum() / max(len(rows), 1)

    @cached_property
    def lessons(self) -> Lessons:
        """Each round's features come from models that were made without what it hides."""
        config, rng = self.config, np.random.default_rng(self.config["seed"])
        rounds = hide_purchases(self.dataset, config["forget_share"], rng)
        parts: list[tuple[Tensor, ...]] = []
        wanted = config["n_queries"]
        for _, (events, targets) in zip(range(config["max_rounds"]), rounds, strict=False):
            users = np.flatnonzero(np.diff(targets.indptr))
            users = np.sort(rng.permutation(users)[:wanted])
            parts += self._teach_round(events, targets, users)
            if not (wanted := wanted - len(users)):
                break
        if not any(len(part[0]) for part in parts):
            raise InputError(
                "FunnelRank has nothing to learn from: no training purchase that it hid came up "
                f"among its user's {config['n_candidates']} candidates."
            )
        owners, *columns = map(torch.cat, zip(*parts, strict=True))
        parts.clear()
        owners, order = owners.sort(stable=True)
        return Lessons(owners.numpy(), *(column[order] for column in columns))

    def _teach_round(
        self, events: Histories, targets: sp.csr_array, users: np.ndarray
    ) -> list[tuple[Tensor, ...]]:
        teach = partial(_teach, self._evidence(events), events, targets)
        return [part for block in self._blocks(users) for part in on_threads(teach, block)]

    def _evidence(self, events: Histories, models: ItemModels | None = None) -> Evidence:
        return Evidence(
            self.config, events, self.dataset.behaviors, self.n_items, self._gap, models
        )

    def _blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return in_blocks(rows, min(rows_at_once(self.n_items), 256))


def _teach(
    evidence: Evidence, events: Histories, targets: sp.csr_array, users: np.ndarray
) -> tuple[Tensor, ...]:
    """The fields of `Lessons`, for those of `users` whose shortlist has one of their targets."""
    shortlist = evidence.shortlist(events.of(users))
    is_bought = at_items(shortlist.items, [targets[users]])[0][0]
    fields = torch.from_numpy(users), shortlist.features.half(), shortlist.items != NO_ITEM
    return tuple(field[is_bought.any(1)] for field in (*fields, is_bought))


def _log_chances(logits: Tensor, is_listed: Tensor) -> Tensor:
    return logits.masked_fill(~is_listed, -1e9).log_softmax(1)
