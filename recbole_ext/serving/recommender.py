"""Recommendations from a saved model, by the user's own ids."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from recbole_ext.data.histories import Histories, ranges
from recbole_ext.errors import FieldError, InputError, UnknownItemsWarning
from recbole_ext.ops.ranking import NO_ITEM, top_k
from recbole_ext.serving import histories
from recbole_ext.serving.ids import UNKNOWN, Id, Ids, as_ids
from recbole_ext.serving.snapshot import Snapshot
from recbole_ext.serving.store import Exclude, Stored

OneOrMore = Id | Iterable[Id]
Unknown = Literal["popular", "error"]

_SCORES_AT_ONCE = 1 << 22
_USERS_AT_ONCE = 2048


@dataclass(frozen=True)
class _Request:
    """Whom to score. Every array has an entry for each name."""

    names: list[Any]
    users: np.ndarray
    histories: Histories | None
    is_live: np.ndarray
    """Scored from the given history."""
    is_cold: np.ndarray
    """Given popular items. All the others are scored as stored users."""
    unknown_items: list[str]


class Recommender:
    """A saved model. It needs neither the dataset nor pickle, and runs on the CPU.

    Scores are made in blocks of about 16 MB, so memory follows the size of the result.
    """

    def __init__(self, stored: Stored) -> None:
        self._stored, self._data = stored, Snapshot(stored)
        self._users, self._items = Ids(stored.ids["users"]), Ids(stored.ids["items"])
        self._vectors = stored.tensors["vectors"]
        self.model: str = stored.manifest.model
        self.behaviors: list[str] = stored.manifest.behaviors

    @classmethod
    def load(cls, run_folder: str | Path) -> "Recommender":
        """Open a run's folder, or a copy of the folder `model` in it."""
        return cls(Stored.load(Path(run_folder).expanduser()))

    @property
    def users(self) -> list[str]:
        """The users whom it knows events of."""
        return self._users.array[self._data.has_events].tolist()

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
        exclude = _checked_choice("exclude", exclude or self._stored.manifest.exclude, Exclude)
        request = self._request(users, history, unknown)
        blocked, unlisted = self._blocked(allow, deny)
        items = np.zeros((len(request.names), k), np.int64)
        scores = np.zeros(items.shape, np.float32)
        for rows, block in self._scores(request):
            items[rows], scores[rows] = _best(
                block, k, blocked, self._excluded(request, rows, exclude)
            )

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
        request, ids = self._request_of_one(user, history, unknown), as_ids("items", items)
        indices, unlisted = self._known_items(ids)
        ((_, scores),) = self._scores(request, torch.from_numpy(indices))
        table = {
            "item": np.array(ids, object),
            "score": np.where(indices == UNKNOWN, np.float32("nan"), scores[0].numpy()),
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
        request, model = self._request_of_one(user, history, "error"), self._network.model
        k = min(_checked_count(k), len(model.feature_names))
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
        table, k, ids = self._unit_items, self._list_length(k), as_ids("items", items)
        queries = self._required_items(ids)
        blocked, unlisted = self._blocked(allow, deny)
        best, scores = np.zeros((len(ids), k), np.int64), np.zeros((len(ids), k), np.float32)
        for rows in self._blocks(np.arange(len(ids))):
            own = np.arange(len(rows)), queries[rows]
            best[rows], scores[rows] = _best(table[queries[rows]] @ table.T, k, blocked, own)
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
        vectors = self._user_vectors[self._data.has_events]
        return pd.DataFrame(vectors, pd.Index(self.users, name="user"))

    def item_vectors(self) -> pd.DataFrame:
        """A row for each of `items`."""
        vectors = self._vectors_of("items").numpy()[1:]
        return pd.DataFrame(vectors, pd.Index(self.items, name="item"), copy=True)

    def warm_up(self) -> None:
        """Do now what the first request of each kind would otherwise wait for."""
        user, event = self.users[0], (self.items[0], self.behaviors[-1], 0)
        self.recommend(user, history=[event], exclude="visited")
        self.recommend(user, exclude="purchased")

    def _request_of_one(self, user: Any, history: Any, unknown: str) -> _Request:
        if isinstance(user, list | tuple | pd.DataFrame) and history is None:
            user, history = None, user
        request = self._request(None if user is None else [user], history, unknown, field="user")
        if len(request.names) != 1:
            raise FieldError("history", "it takes the events of one user.")
        return request

    def _request(self, users: Any, history: Any, unknown: str, field: str = "users") -> _Request:
        _checked_choice("unknown", unknown, Unknown)
        if users is None and history is None:
            raise FieldError(field, f"give {field}, a history, or both.")
        names: list[Any] = [] if users is None else as_ids(field, users)
        missing: list[str] = []
        events, is_live = None, np.zeros(len(names), bool)
        if history is not None:
            given = histories.by_user(history)
            if users is None:
                names = list(given)
            elif None in given and len(names) == 1:
                given = {names[0]: given[None]}
            elif given.keys() - set(names):
                raise FieldError("history", f"it must say which of the {field} each event is of.")
            own = [given.get(name, []) for name in names]
            events, missing = histories.index(own, self._items, self._data)
            read = events.owner[self._data.is_read(events.behavior)]
            is_live = np.bincount(read, minlength=len(names)) > 0

        indices = self._users.indices(names)
        is_cold = ~(is_live | self._data.has_events[indices])
        if unknown == "error" and is_cold.any():
            if (name := names[is_cold.argmax()]) is None:
                raise FieldError("history", f"it has no event that {self.model} can score from.")
            raise FieldError(field, f"no event of {name!r} is known.")
        return _Request(names, indices, events, is_live, is_cold, missing)

    def _scores(
        self, request: _Request, items: Tensor | None = None
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Blocks of the request's rows, each with its scores for all items or for `items`."""
        for rows in self._blocks((~(request.is_live | request.is_cold)).nonzero()[0]):
            if "users" in self._vectors:
                users = torch.from_numpy(self._user_vectors[request.users[rows]])
                table = self._vectors["items"]
                yield rows, F.linear(users, table if items is None else table[items])
            else:
                yield rows, self._network.of_users(request.users[rows], items)
        for rows in self._blocks(request.is_live.nonzero()[0]):
            assert request.histories is not None
            events = request.histories.of(rows)
            yield rows, self._network.of_histories(events, request.users[rows], items)
        for rows in self._blocks(request.is_cold.nonzero()[0]):
            yield (
                rows,
                self._popularity[slice(None) if items is None else items].repeat(len(rows), 1),
            )

    def _blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        step = min(_SCORES_AT_ONCE // len(self._items) + 1, _USERS_AT_ONCE)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def _excluded(
        self, request: _Request, rows: np.ndarray, exclude: str
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Places among `rows`, and items: the stored ones, and those of the given histories."""
        if exclude == "nothing":
            return None
        stored, users = getattr(self._data, exclude), request.users[rows]
        owners, places = ranges(stored.indptr[users], stored.indptr[users + 1])
        if request.histories is None:
            return owners, stored.indices[places]
        events = request.histories.of(rows)
        events = events.where((events.behavior == self._data.split.target) | (exclude == "visited"))
        return np.append(owners, events.owner), np.append(stored.indices[places], events.item)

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
        return min(_checked_count(k), len(self._items) - 1)

    def _vectors_of(self, side: str) -> Tensor:
        if side not in self._vectors:
            raise InputError(f"{self.model} has no vectors for {side}.")
        return self._vectors[side]

    @cached_property
    def _user_vectors(self) -> np.ndarray:
        return self._vectors_of("users").numpy()

    @cached_property
    def _unit_items(self) -> Tensor:
        return F.normalize(self._vectors_of("items"))

    @cached_property
    def _popularity(self) -> Tensor:
        return torch.from_numpy(self._data.popularity(self._data.through)).float()

    @cached_property
    def _network(self) -> Any:
        from recbole_ext.serving.networks import rebuild

        return rebuild(self._stored)


def _best(
    scores: Tensor, k: int, blocked: Tensor | None, excluded: tuple[np.ndarray, np.ndarray] | None
) -> tuple[np.ndarray, np.ndarray]:
    if blocked is not None:
        scores.masked_fill_(blocked, -math.inf)
    cells = scores.numpy()  # For a few of them, NumPy's indexing is several times quicker.
    if excluded is not None:
        cells[excluded] = -math.inf
    items = top_k(scores, k).numpy()
    return items, cells[np.arange(len(items))[:, None], items]


def _checked_count(k: Any) -> int:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise FieldError("k", f"it takes a whole number from 1, not {k!r}.")
    return int(k)


def _checked_choice(field: str, value: Any, choices: Any) -> Any:
    if value not in get_args(choices):
        raise FieldError(field, f"it takes one of {', '.join(get_args(choices))}, not {value!r}.")
    return value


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
