"""Recommendations from a saved model, by the user's own ids."""

import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_ext.errors import FieldError, InputError, UnknownItemsWarning
from recbole_ext.ops.ranking import NO_ITEM
from recbole_ext.serving.ids import UNKNOWN, Id, as_ids
from recbole_ext.serving.request import (
    Unknown,
    checked_choice,
    checked_count,
    request_of,
    request_of_one,
)
from recbole_ext.serving.scorer import Scorer
from recbole_ext.serving.snapshot import Snapshot
from recbole_ext.serving.store import Exclude, Stored

OneOrMore = Id | Iterable[Id]


class Recommender:
    """A saved model. It needs neither the dataset nor pickle.

    Scores are made in blocks, so memory follows the size of the result.
    """

    def __init__(self, stored: Stored, device: str | torch.device = "cpu") -> None:
        self._data, self._default_exclude = Snapshot(stored), stored.manifest.exclude
        self._items, self._scorer = self._data.items, Scorer(self._data, _usable(device))
        self.model: str = stored.manifest.model
        self.behaviors: list[str] = stored.manifest.behaviors

    @classmethod
    def load(cls, run_folder: str | Path, device: str | torch.device = "cpu") -> "Recommender":
        """Open a run's folder, or a copy of the folder `model` in it, to score on `device`."""
        return cls(Stored.load(run_folder), device)

    @property
    def users(self) -> list[str]:
        """The users whom it knows events of."""
        return self._data.users.array[self._data.has_events].tolist()

    @property
    def items(self) -> list[str]:
        return self._items.array[1:].tolist()

    def recommend(
        self,
        users: OneOrMore | None = None,
        k: int = 10,
        *,
        history: Any = None,
        allow: OneOrMore | None = None,
        deny: OneOrMore | None = None,
        exclude: Exclude | None = None,
        unknown: Unknown = "popular",
    ) -> pd.DataFrame:
        """The best items for each user, as the columns user, item, rank, score and popular.

        A list is shorter than `k` if fewer items are eligible. Ids of unknown items are skipped,
        warned of, and listed in the result's `attrs["unknown_items"]`.

        Args:
            users: ids. With `history` they may be left out.
            history: the events of a new user or a live session, oldest first, in place of the
                stored ones. An event is an item, or (item, behavior, time) or its beginning, or
                a mapping with those keys. For several users, give a mapping from each to their
                events, or a data frame with those columns and `user`.
            allow: recommend only these items.
            deny: never recommend these.
            exclude: leave out what the user has `purchased`, has `visited` in any behavior, or
                `nothing`. By default, what evaluation left out.
            unknown: a user with no known event gets `popular` items, marked so and scored by
                their purchases, or an `error`.
        """
        k = self._list_length(k)
        exclude = checked_choice("exclude", exclude or self._default_exclude, Exclude)
        request = request_of(self._data, users, history, unknown)
        blocked, unlisted = self._blocked(allow, deny)
        items, scores = self._scorer.best(request, k, blocked, exclude)
        rows, places = (items != NO_ITEM).nonzero()
        table = {
            "user": np.array(request.names, object)[rows],
            "item": self._items.array[items[rows, places]],
            "rank": places + 1,
            "score": scores[rows, places],
            "popular": request.is_cold[rows],
        }
        return _result(table, request.unknown_items + unlisted)

    def score(
        self,
        user: Any = None,
        items: OneOrMore = (),
        *,
        history: Any = None,
        unknown: Unknown = "popular",
    ) -> pd.DataFrame:
        """One user's or one history's scores for `items`, as the columns item, score and popular.

        The items keep their order, none is excluded, and an unknown one scores NaN. BDSN's scores
        are click probabilities. A history may stand in the place of `user`.
        The other arguments are those of `recommend`.
        """
        request, ids = request_of_one(self._data, user, history, unknown), as_ids("items", items)
        indices, unlisted = self._known_items(ids)
        ((_, scores),) = self._scorer.scores(request, torch.from_numpy(indices))
        table = {
            "item": np.array(ids, object),
            "score": np.where(indices == UNKNOWN, np.float32("nan"), scores[0].cpu().numpy()),
            "popular": request.is_cold.repeat(len(ids)),
        }
        return _result(table, request.unknown_items + unlisted)

    def explain(
        self, user: Any = None, items: OneOrMore = (), k: int = 3, *, history: Any = None
    ) -> pd.DataFrame:
        """FunnelRank's `k` main reasons for each item, as the columns item, feature, value, effect.

        An effect is what the feature adds to the item's log-odds, against the mean of the user's
        candidates. The largest in size come first. The other arguments are those of `score`.
        """
        if self.model != "FunnelRank":
            raise InputError(f"{self.model} has no features to explain by. FunnelRank has.")
        request = request_of_one(self._data, user, history, "error")
        model = self._scorer.network.model
        k = min(checked_count(k), len(model.feature_names))
        if not len(indices := self._required_items(as_ids("items", items))):
            raise FieldError("items", "name an item to explain.")
        events = request.histories if request.is_live[0] else model.events.of(request.users)
        values, effects = model.explain(events, torch.from_numpy(indices))
        main = effects.abs().topk(k).indices
        table = {
            "item": self._items.array[indices.repeat(k)],
            "feature": np.array(model.feature_names, object)[main.flatten().numpy()],
            "value": values.gather(1, main).flatten().numpy(),
            "effect": effects.gather(1, main).flatten().numpy(),
        }
        return _result(table, request.unknown_items)

    def similar_items(
        self,
        items: OneOrMore,
        k: int = 10,
        *,
        allow: OneOrMore | None = None,
        deny: OneOrMore | None = None,
    ) -> pd.DataFrame:
        """Each item's nearest others by cosine, as the columns query, item, rank and score."""
        k, queries = self._list_length(k), self._required_items(as_ids("items", items))
        blocked, unlisted = self._blocked(allow, deny)
        best, scores = self._scorer.nearest(queries, k, blocked)
        rows, places = (best != NO_ITEM).nonzero()
        columns = {
            "query": self._items.array[queries[rows]],
            "item": self._items.array[best[rows, places]],
            "rank": places + 1,
            "score": scores[rows, places],
        }
        return _result(columns, unlisted)

    def user_vectors(self) -> pd.DataFrame:
        """A row for each of `users`. Its inner product with an item's vector is the score."""
        vectors = self._scorer.vectors("users").cpu().numpy()[self._data.has_events]
        return pd.DataFrame(vectors, pd.Index(self.users, name="user"))

    def item_vectors(self) -> pd.DataFrame:
        """A row for each of `items`."""
        vectors = self._scorer.vectors("items").cpu().numpy()[1:]
        return pd.DataFrame(vectors, pd.Index(self.items, name="item"), copy=True)

    def warm_up(self) -> None:
        """Do now what the first request of each kind would otherwise wait for."""
        user, event = self.users[0], (self.items[0], self.behaviors[-1], 0)
        self.recommend(user, history=[event], exclude="visited")
        self.recommend(user, exclude="purchased")

    def expect(self, n_users: int) -> None:
        """Say that many users will be asked for over several calls, as some models can prepare."""
        self._scorer.expect(n_users)

    def _blocked(self, allow: Any, deny: Any) -> tuple[Tensor | None, list[str]]:
        """Which items the two lists rule out, and their unknown ids."""
        if allow is None and deny is None:
            return None, []
        blocked, missing = torch.full([len(self._items)], allow is not None), []
        for field, ids in ("allow", allow), ("deny", deny):
            indices, unlisted = self._known_items([] if ids is None else as_ids(field, ids))
            blocked[indices] = field == "deny"
            missing += unlisted
        return blocked, missing

    def _known_items(self, ids: list[str]) -> tuple[np.ndarray, list[str]]:
        indices = self._items.indices(ids)
        return indices, [ids[place] for place in np.flatnonzero(indices == UNKNOWN)]

    def _required_items(self, ids: list[str]) -> np.ndarray:
        indices, missing = self._known_items(ids)
        if missing:
            raise FieldError("items", f"there is no item {missing[0]!r}.")
        return indices

    def _list_length(self, k: Any) -> int:
        return min(checked_count(k), len(self._items) - 1)


def _usable(device: str | torch.device) -> torch.device:
    try:
        return torch.zeros(1).to(device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Can't score on the device {device!r}: {cause}") from None


@cache
def _labels(*names: str) -> pd.Index:
    return pd.Index(names)


def _result(columns: dict[str, Any], unknown_items: list[str]) -> pd.DataFrame:
    # The public constructor would take as long as scoring a user does.
    arrays, names = list(columns.values()), _labels(*columns)
    table = pd.DataFrame._from_arrays(
        arrays, names.view(), pd.RangeIndex(len(arrays[0])), verify_integrity=False
    )
    table.attrs["unknown_items"] = ids = list(dict.fromkeys(unknown_items))
    if ids:
        message = f"Skipped {len(ids):,} unknown items, such as {ids[0]!r}."
        warnings.warn(message, UnknownItemsWarning, stacklevel=3)
    return table
