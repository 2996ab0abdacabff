"""The protocol: which purchases are held out, and which events a model may learn from."""

from dataclasses import dataclass, replace
from enum import IntEnum
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from recbole_ext.errors import InputError
from recbole_ext.ops.sorting import stable_order

Rule = dict[str, Any]
"""A value of `eval_args.split`."""


class Part(IntEnum):
    TRAIN = 0
    VALID = 1
    TEST = 2


@dataclass(frozen=True)
class Split:
    """Events, oldest first. A purchase is an event of the target behavior."""

    shape: tuple[int, int]
    """The numbers of users and of items."""
    target: int
    """The index of the target behavior, which is the last."""
    user: np.ndarray
    item: np.ndarray
    behavior: np.ndarray
    part: np.ndarray
    """Where the event was assigned. The purchases of VALID and TEST are the targets."""
    period: np.ndarray
    """The first part whose end a model must have reached before it may see the event."""
    time: np.ndarray | None
    repeats: "Split | None" = None
    """Where there are times, the later visits that were merged into the earliest of each."""

    def columns(self) -> dict[str, np.ndarray]:
        return {name: c for name, c in vars(self).items() if isinstance(c, np.ndarray)}

    def where(self, chosen: np.ndarray) -> "Split":
        columns: dict[str, Any] = {name: c[chosen] for name, c in self.columns().items()}
        return replace(self, **columns)

    def purchases(self, part: Part) -> np.ndarray:
        """Which events are the purchases assigned to `part`."""
        return (self.behavior == self.target) & (self.part == part)

    def purchases_before(self, part: Part) -> np.ndarray:
        """Which events are the purchases that a ranking for `part` leaves out."""
        return (self.behavior == self.target) & (self.part < part)

    def known(self, through: Part, behavior: int) -> np.ndarray:
        """Which events of `behavior` have happened by the end of `through`."""
        return (self.behavior == behavior) & (self.period <= through)

    def visits(self, through: Part) -> np.ndarray:
        """Which events of the other behaviors have happened by the end of `through`."""
        return (self.behavior != self.target) & (self.period <= through)

    def matrix(self, chosen: np.ndarray, values: np.ndarray | None = None) -> sp.csr_array:
        """The `chosen` events as users × items with sorted rows: true, or else their `values`."""
        pairs = self.user[chosen], self.item[chosen]
        entries = np.ones(len(pairs[0]), bool) if values is None else values[chosen]
        return sp.csr_array((entries, pairs), shape=self.shape)


def check_rule(rule: Any) -> None:
    """Refuse an `eval_args.split` that `split_events` can't follow."""
    match rule:
        case {"LS": "valid_and_test"}:
            return
        case {"TS": shares} | {"sessions": shares} if _are_shares(shares):
            return
        case {"cuts": [Real() as valid, Real() as test]} if valid < test:
            return
    raise InputError(
        f"eval_args can't have split: {rule} on this data. It takes {{LS: valid_and_test}}, "
        "{TS: [0.8, 0.1, 0.1]}, {cuts: [start of validation, start of test]} "
        "or {sessions: [0.8, 0.1, 0.1]}."
    )


def _are_shares(shares: Any) -> bool:
    match shares:
        case [Real(), Real(), Real()]:
            return min(shares) > 0
    return False


def split_events(
    events: pd.DataFrame,
    shape: tuple[int, int],
    target: int,
    rule: Rule | None,
    keep_repeats: bool = False,
) -> Split:
    """Apply the protocol, which docs/data.md states.

    Args:
        events: indices in `user`, `item` and `behavior`, and `time` if there is any.
        rule: None to take the parts from the column `part`.
        keep_repeats: for a sequence model, which may predict an item again.
    """
    columns = {name: events[name].to_numpy() for name in events}
    rows = stable_order(columns["time"]) if "time" in columns else np.arange(len(events))
    is_first = np.ones(len(rows), bool)
    if not keep_repeats:
        pairs = columns["user"] * np.int64(shape[1]) + columns["item"]
        is_first = _first_occurrences((pairs * (target + 1) + columns["behavior"])[rows])
    if "time" in columns:
        kept = is_first | (columns["behavior"][rows] != target)
        rows, is_first = rows[kept], is_first[kept]
    else:
        rows, is_first = rows[is_first], is_first[is_first]
    user, item, behavior = (columns[name][rows] for name in ("user", "item", "behavior"))
    time = columns["time"][rows] if "time" in columns else None
    is_purchase = behavior == target
    if rule is None:
        part = columns["part"][rows]
    elif "LS" in rule:
        part = _leave_one_out(user, is_purchase)
    elif "sessions" in rule:
        part = _whole_sessions(user, is_purchase, rule["sessions"])
    elif time is None:
        raise InputError(f"The split {rule} needs times, and this data has none.")
    else:
        part = _cut_in_time(time, is_purchase, rule)

    period = part.copy()
    if time is not None:
        for later in Part.VALID, Part.TEST:
            held_out = is_purchase & (part == later)
            start = np.full(shape[0], np.inf)
            np.minimum.at(start, user[held_out], time[held_out])
            period[(time >= start[user]) & (period < later)] = later
    split = Split(shape, target, user, item, behavior, part, period, time)
    if is_first.all():
        return split
    return replace(split.where(is_first), repeats=split.where(~is_first))


def _first_occurrences(keys: np.ndarray) -> np.ndarray:
    """Which of `keys` differ from all before them."""
    ordered = np.sort(keys)  # Far quicker than hashing, and leaves few keys to hash.
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    is_first = np.ones(len(keys), bool)
    if len(repeated):
        is_suspect = np.zeros(16 * len(repeated) + 1, bool)  # By remainder: a few too many.
        is_suspect[repeated % len(is_suspect)] = True
        suspects = np.flatnonzero(is_suspect[keys % len(is_suspect)])
        is_first[suspects] = ~pd.Series(keys[suspects]).duplicated()
    return is_first


def _cut_in_time(time: np.ndarray, is_purchase: np.ndarray, rule: Rule) -> np.ndarray:
    """Two cuts for all users and behaviors: given, or placed by shares of the purchases."""
    cuts = rule["cuts"] if "cuts" in rule else _cuts(time[is_purchase], rule["TS"])
    return np.searchsorted(cuts, time, side="right").astype(np.int8)


def _whole_sessions(
    session: np.ndarray, is_purchase: np.ndarray, shares: list[float]
) -> np.ndarray:
    """Sessions in the order of their last events. Shares count those with two purchases or more."""
    ends = np.zeros(session.max() + 1, int)
    np.maximum.at(ends, session, np.arange(len(session)))
    counted = np.sort(ends[np.bincount(session[is_purchase], minlength=len(ends)) > 1])
    if not len(counted):
        raise InputError("No session has two events, so there is no next one to predict.")
    return np.searchsorted(_cuts(counted, shares), ends, side="right").astype(np.int8)[session]


def _cuts(ascending: np.ndarray, shares: list[float]) -> np.ndarray:
    """The first values of validation and of the test."""
    ends = np.cumsum(shares)
    return ascending[np.round(ends[:2] / ends[2] * len(ascending), 6).astype(int)]


def _leave_one_out(user: np.ndarray, is_purchase: np.ndarray) -> np.ndarray:
    """A user's last purchase is TEST and the one before it VALID, if they have three."""
    rows = np.flatnonzero(is_purchase)
    rows = rows[np.bincount(user[rows])[user[rows]] >= 3]
    part = np.full(len(user), Part.TRAIN, np.int8)
    for held_out in Part.TEST, Part.VALID:
        last = np.full(user.max() + 1, -1)
        np.maximum.at(last, user[rows], rows)
        part[last[last >= 0]] = held_out
        rows = rows[part[rows] == Part.TRAIN]
    return part
