"""Whom a call asks about: stored users, given histories, or people of whom nothing is known."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from recbole_ext.data.histories import Histories
from recbole_ext.errors import FieldError
from recbole_ext.serving import histories
from recbole_ext.serving.ids import as_ids
from recbole_ext.serving.snapshot import Snapshot

Unknown = Literal["popular", "error"]


@dataclass(frozen=True)
class Request:
    """Every array has an entry for each name."""

    names: list[Any]
    users: np.ndarray
    histories: Histories | None
    is_live: np.ndarray
    """Scored from the given history."""
    is_cold: np.ndarray
    """Given popular items. All the others are scored as stored users."""
    unknown_items: list[str]


def request_of_one(data: Snapshot, user: Any, history: Any, unknown: str) -> Request:
    if isinstance(user, list | tuple | pd.DataFrame) and history is None:
        user, history = None, user
    request = request_of(data, None if user is None else [user], history, unknown, field="user")
    if len(request.names) != 1:
        raise FieldError("history", "it takes the events of one user.")
    return request


def request_of(
    data: Snapshot, users: Any, history: Any, unknown: str, field: str = "users"
) -> Request:
    checked_choice("unknown", unknown, Unknown)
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
        events, missing = histories.index([given.get(name, []) for name in names], data)
        read = events.owner[data.is_read(events.behavior)]
        is_live = np.bincount(read, minlength=len(names)) > 0

    indices = data.users.indices(names)
    is_cold = ~(is_live | data.has_events[indices])
    if unknown == "error" and is_cold.any():
        if (name := names[is_cold.argmax()]) is None:
            raise FieldError("history", f"it has no event that {data.model} can score from.")
        raise FieldError(field, f"no event of {name!r} is known.")
    return Request(names, indices, events, is_live, is_cold, missing)


def checked_count(k: Any) -> int:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise FieldError("k", f"it takes a whole number from 1, not {k!r}.")
    return int(k)


def checked_choice(field: str, value: Any, choices: Any) -> Any:
    if value not in get_args(choices):
        raise FieldError(field, f"it takes one of {', '.join(get_args(choices))}, not {value!r}.")
    return value
