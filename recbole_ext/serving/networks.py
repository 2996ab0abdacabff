"""Scores with the model itself, rebuilt from its saved weights and snapshot."""

from importlib import import_module
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_ext.data.clicks import GAPS, padded_clicks
from recbole_ext.data.histories import Histories
from recbole_ext.data.sequences import cut_histories
from recbole_ext.errors import FieldError
from recbole_ext.models.base import RowScoring
from recbole_ext.ops.dense import all_products
from recbole_ext.serving.snapshot import Snapshot
from recbole_ext.settings.table import MODELS


class _StandIn(Snapshot):
    """A snapshot with the parts of RecBole's `Dataset` that our models' constructors use."""

    def __init__(self, data: Snapshot) -> None:
        vars(self).update(vars(data))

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


def rebuild(
    data: Snapshot, vectors: dict[str, Tensor], device: torch.device
) -> "UserNetwork | SequenceNetwork":
    """`vectors` are the stored ones, on `device`."""
    entry = MODELS[data.model]
    with torch.random.fork_rng([]):  # Initializing weights must not move the caller's generator.
        model = getattr(import_module(entry.module), entry.name)(data.config, _StandIn(data))
    model.load_state_dict(data.tensors["weights"])
    model.to(device).eval().requires_grad_(False)
    if "users" in vectors:
        model.cache["vectors"] = vectors["users"], vectors["items"]
    elif vectors:
        model.cache["items"] = vectors["items"]
    return (SequenceNetwork if entry.task in ("sessions", "clicks") else UserNetwork)(model, data)


class UserNetwork:
    """A model that scores users. Results are [users, items], of all items or of the given ones."""

    def __init__(self, model: Any, data: Snapshot) -> None:
        self.model, self.data = model, data

    def of_users(self, users: np.ndarray, items: Tensor | None) -> Tensor:
        scores = self.model.full_sort_predict({self.model.USER_ID: torch.from_numpy(users)})
        return _columns(scores.view(len(users), -1), items)

    def of_histories(self, histories: Histories, users: np.ndarray, items: Tensor | None) -> Tensor:
        if isinstance(self.model, RowScoring):
            return _columns(self.model.score_histories(histories), items)
        matrices = histories.matrices(len(self.data.behaviors), self.model.n_items)
        table = self.model.current_vectors()[1]
        return all_products(self.model.fold_in(matrices), table if items is None else table[items])


class SequenceNetwork:
    """A model that scores a sequence of clicks, with the same methods as `UserNetwork`."""

    def __init__(self, model: Any, data: Snapshot) -> None:
        self.model, self.data = model, data
        self.predicts_clicks = data.task == "clicks"
        known, self._offsets = data.purchases_by_user(data.through)
        clicks = data.split.where(known)
        self._clicks = padded_clicks(clicks.item, clicks.time, self._offsets)

    def of_users(self, users: np.ndarray, items: Tensor | None) -> Tensor:
        starts, ends = self._offsets[users], self._offsets[users + 1]
        return self._score(self._clicks, starts, ends, users, items)

    def of_histories(self, histories: Histories, users: np.ndarray, items: Tensor | None) -> Tensor:
        clicks = histories.where(histories.behavior == self.data.split.target)
        needs_times = self.predicts_clicks and self.model.gru.time_scale is not None
        if needs_times and np.isnan(clicks.time).any():
            raise FieldError("history", "BDSN reads the gaps between clicks, so each needs a time.")
        offsets = clicks.owner.searchsorted(np.arange(len(users) + 1))
        columns = padded_clicks(clicks.item, np.nan_to_num(clicks.time), offsets)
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


def _columns(scores: Tensor, items: Tensor | None) -> Tensor:
    return scores if items is None else scores[:, items]
