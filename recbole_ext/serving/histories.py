"""Histories as callers write them, and as arrays of indices."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from recbole_ext.data.behaviors import behavior_aliases, canonical
from recbole_ext.data.histories import Histories
from recbole_ext.errors import FieldError, did_you_mean
from recbole_ext.serving.ids import UNKNOWN, as_ids
from recbole_ext.serving.snapshot import Snapshot

_KEYS = "item", "behavior", "time"
_SYNONYMS = {"user_id": "user", "session_id": "user", "item_id": "item", "timestamp": "time"}


def by_user(history: Any) -> dict[str | None, list[Any]]:
    """Each user's events. Those of a plain list belong to None."""
    if isinstance(history, pd.DataFrame):
        return _group(history.rename(columns=lambda name: _SYNONYMS.get(name, name)))
    named = history.items() if isinstance(history, Mapping) else [(None, history)]
    for _, events in named:
        if isinstance(events, str | Mapping) or not isinstance(events, Iterable):
            raise FieldError("history", f"a history is a list of events, not {events!r}.")
    return {None if u is None else as_ids("history", [u])[0]: list(events) for u, events in named}


def _group(table: pd.DataFrame) -> dict[str | None, list[Any]]:
    if "item" not in table or table.columns.has_duplicates:
        raise FieldError(
            "history",
            "a table needs one column item, and may have user, behavior and time. "
            f"This one reads as {', '.join(map(str, table))}.",
        )
    users = as_ids("history", table["user"]) if "user" in table else [None] * len(table)
    columns = (table[key] if key in table else [None] * len(table) for key in _KEYS)
    grouped: dict[str | None, list[Any]] = {} if "user" in table else {None: []}
    for user, *event in zip(users, *columns, strict=True):
        grouped.setdefault(user, []).append(event)
    return grouped


def index(histories: list[list[Any]], data: Snapshot) -> tuple[Histories, list[str]]:
    """The events on known items, and the ids of the others."""
    events = [_unpack(event) for history in histories for event in history]
    ids, behaviors, times = ([event[n] for event in events] for n in range(3))
    ids = as_ids("history", ids)
    owners = np.arange(len(histories)).repeat(list(map(len, histories)))
    numbers = {name: _behavior_index(name, data) for name in set(map(_as_name, behaviors))}
    seconds = np.array(list(map(_as_number, times)), float)
    timed = np.bincount(owners, ~np.isnan(seconds), len(histories))
    if ((timed > 0) & (timed < list(map(len, histories)))).any():
        raise FieldError("history", "give a time for every event of a history, or for none.")

    indices, kinds = (
        data.items.indices(ids),
        np.array([numbers[_as_name(b)] for b in behaviors], int),
    )
    order = np.lexsort([np.nan_to_num(seconds), owners])
    found = Histories(len(histories), owners, indices, kinds, seconds)
    unknown = [ids[place] for place in np.flatnonzero(indices == UNKNOWN)]
    return found.where(order[indices[order] != UNKNOWN]), unknown


def _unpack(event: Any) -> tuple[Any, ...]:
    """An id, (item, behavior, time) or its beginning, or a mapping with those keys."""
    if isinstance(event, Mapping) and "item" in event and set(event) <= set(_KEYS):
        return tuple(map(event.get, _KEYS))
    if isinstance(event, Mapping) or (isinstance(event, tuple | list) and not 0 < len(event) <= 3):
        raise FieldError("history", f"an event has an item, a behavior and a time, not {event!r}.")
    return (*event, None, None)[:3] if isinstance(event, tuple | list) else (event, None, None)


def _as_name(behavior: Any) -> str | None:
    return None if behavior is None else str(behavior)


def _behavior_index(name: str | None, data: Snapshot) -> int:
    listed = ", ".join(data.behaviors)
    if name is None:
        if data.task == "behaviors" and len(data.behaviors) > 1:
            raise FieldError("history", f"each event needs its behavior: one of {listed}.")
        return data.split.target
    name = behavior_aliases(data.config["behavior_values"]).get(canonical(name), canonical(name))
    if name not in data.behaviors:
        hint = did_you_mean(name, data.behaviors)
        raise FieldError("history", f"there is no behavior {name!r}, only {listed}.{hint}")
    return data.behaviors.index(name)


def _as_number(time: Any) -> float:
    """A number is in the dataset's own unit. A date becomes Unix seconds, as `convert` writes."""
    if time is None:
        return np.nan
    try:
        try:
            number = float(time)
        except (TypeError, ValueError):
            number = pd.to_datetime(time, utc=True, format="ISO8601").timestamp()
        if abs(number) < 1e30:
            return number
    except (TypeError, ValueError, AttributeError, OverflowError):
        pass
    raise FieldError("history", f"a time is a number or an ISO 8601 date, not {time!r}.")
