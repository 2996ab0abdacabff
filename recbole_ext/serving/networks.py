"""Scores with the model itself, rebuilt from its saved weights and snapshot."""

from importlib import import_module
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_ext.data.clicks import GAPS
from recbole_ext.data.histories import Histories
from recbole_ext.data.sequences import cut_histories
from recbole_ext.errors import FieldError
from recbole_ext.models.base import EmbeddingRecommender
from recbole_ext.models.funnel_rank import FunnelRank
from recbole_ext.serving.snapshot import Snapshot
from recbole_ext.serving.store import Stored
from recbole_ext.settings.table import MODELS


class _StandIn(Snapshot):
    """A snapshot with the parts of RecBole's `Dataset` that our models' constructors use."""

    def num(self, field: str) -> int:
        return self.split.shape[field == self.config["ITEM_ID_FIELD"]]

    @property
    def inter_feat(self) -> Interaction:
        return Interaction({self.config["ITEM_ID_FIELD"]: self.tensors["events"]["item"]})

    def get_user_feature(self) -> Interaction:
        return self._features("user")

    def get_item_feature(self) -> Interaction:
        return self._features("item")

    def _features(self, side: str) -> Interaction:
        columns = self.tensors[side]
        return Interaction({key.split("/", 1)[1]: columns[key] for key in sorted(columns)})


def rebuild(stored: Stored) -> "UserNetwork | SequenceNetwork":
    entry, data = MODELS[stored.manifest.model], _StandIn(stored)
    with torch.random.fork_rng([]):  # Initializing weights must not move the caller's generator.
        model = getattr(import_module(entry.module), entry.name)(data.config, data)
    model.load_state_dict(stored.tensors["weights"])
    is_sequential = entry.task in ("sessions", "clicks")
    return (SequenceNetwork if is_sequential else UserNetwork)(
        model.eval().requires_grad_(False), data
    )


class UserNetwork:
    """A model that scores users. Results are [users, items], of all items or of the given ones."""

    def __init__(self, model: Any, data: Snapshot) -> None:
        self.model, self.data = model, data
        if isinstance(model, EmbeddingRecommender):
            vectors = data.tensors["vectors"]
            model.cache["vectors"] = vectors["users"], vectors["items"]

    def of_users(self, users: np.ndarray, items: Tensor | None) -> Tensor:
        scores = self.model.full_sort_predict({self.model.USER_ID: torch.from_numpy(users)})
        return _columns(scores.view(len(users), -1), items)

    def of_histories(self, histories: Histories, users: np.ndarray, items: Tensor | None) -> Tensor:
        if isinstance(self.model, FunnelRank):
            return _columns(self.model.scores(histories), items)
        matrices = histories.matrices(len(self.data.behaviors), self.model.n_items)
        if isinstance(self.model, EmbeddingRecommender):
            return self.model.fold_in(matrices) @ _columns(self.model.current_vectors()[1].T, items)
        return _columns(self.model.scores(matrices), items)


class SequenceNetwork:
    """A model that scores a sequence of clicks, with the same methods as `UserNetwork`."""

    def __init__(self, model: Any, data: Snapshot) -> None:
        self.model, self.data = model, data
        self.predicts_clicks = data.task == "clicks"
        known, self._offsets = data.purchases_by_user(data.through)
        times = np.zeros(len(known)) if data.split.time is None else data.split.time[known]
        self._clicks = _padded(data.split.item[known], times)

    def of_users(self, users: np.ndarray, items: Tensor | None) -> Tensor:
        starts, ends = self._offsets[users], self._offsets[users + 1]
        return self._score(self._clicks, starts, ends, users, items)

    def of_histories(self, histories: Histories, users: np.ndarray, items: Tensor | None) -> Tensor:
        clicks = histories.where(histories.behavior == self.data.split.target)
        needs_times = self.predicts_clicks and self.model.gru.time_scale is not None
        if needs_times and np.isnan(clicks.time).any():
            raise FieldError("history", "BDSN reads the gaps between clicks, so each needs a time.")
        offsets = clicks.owner.searchsorted(np.arange(len(users) + 1))
        columns = _padded(clicks.item, np.nan_to_num(clicks.time))
        return self._score(columns, offsets[:-1], offsets[1:], users, items)

    def _score(
        self,
        clicks: tuple[Tensor, Tensor],
        starts: np.ndarray,
        ends: np.ndarray,
        users: np.ndarray,
        items: Tensor | None,
    ) -> Tensor:
        model = self.model
        bounds = torch.from_numpy(starts), torch.from_numpy(ends)
        places, lengths = cut_histories(*bounds, model.max_seq_length)
        batch = {model.USER_ID: torch.from_numpy(users), model.ITEM_SEQ_LEN: lengths}
        batch |= {model.ITEM_SEQ: clicks[0][places], GAPS: clicks[1][places]}
        if self.predicts_clicks:  # Each candidate goes through the network, so spare the others.
            return model.full_sort_predict(batch, items)
        return _columns(model.full_sort_predict(batch), items)


def _padded(items: np.ndarray, times: np.ndarray) -> tuple[Tensor, Tensor]:
    """The items and the gap before each, with the padding at place -1."""
    gaps = np.diff(times, prepend=times[:1]).clip(0)
    return torch.from_numpy(np.append(items, 0)).long(), torch.from_numpy(
        np.append(gaps, 0)
    ).float()


def _columns(scores: Tensor, items: Tensor | None) -> Tensor:
    return scores if items is None else scores[:, items]
