"""The protocol: which purchases are held out, and which events a model may learn from."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd
import scipy.sparse as sp


class Part(IntEnum):
    TRAIN = 0
    VALID = 1
    TEST = 2


@dataclass(frozen=True)
class Split:
    """Events without repeats, oldest first. A purchase is an event of the target behavior."""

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

    def matrix(self, chosen: np.ndarray) -> sp.csr_array:
        """The `chosen` events as a boolean users × items matrix with sorted rows."""
        pairs = self.user[chosen], self.item[chosen]
        return sp.csr_array((np.ones(len(pairs[0]), bool), pairs), shape=self.shape)


def split_events(
    events: pd.DataFrame, shape: tuple[int, int], target: int, presplit: bool
) -> Split:
    """Apply the protocol, which docs/data.md states.

    Args:
        events: indices in `user`, `item` and `behavior`; `part`; and `time` if there is any.
        presplit: keep `part` as it is, instead of leaving one out.
    """
    if "time" in events:
        events = events.sort_values("time", kind="stable")
    events = events[~_is_repeat(events, shape[1], target + 1)]
    user, item, behavior = (events[name].to_numpy() for name in ("user", "item", "behavior"))
    is_purchase = behavior == target
    part = events["part"].to_numpy() if presplit else _leave_one_out(user, is_purchase)

    period = part.copy()
    if "time" in events:
        time = events["time"].to_numpy()
        for later in Part.VALID, Part.TEST:
            held_out = is_purchase & (part == later)
            start = np.full(shape[0], np.inf)
            np.minimum.at(start, user[held_out], time[held_out])
            period[(time >= start[user]) & (period < later)] = later
    return Split(shape, target, user, item, behavior, part, period)


def _is_repeat(events: pd.DataFrame, n_items: int, n_behaviors: int) -> np.ndarray:
    """Which events have the user, item and behavior of an earlier one."""
    keys = (events["user"].astype(np.int64) * n_items + events["item"]) * n_behaviors + events[
        "behavior"
    ]
    ordered = np.sort(keys.to_numpy())  # Far quicker than hashing, and most logs come merged.
    if np.all(ordered[1:] != ordered[:-1]):
        return np.zeros(len(keys), bool)
    return keys.duplicated().to_numpy()


def _leave_one_out(user: np.ndarray, is_purchase: np.ndarray) -> np.ndarray:
    """A user's last purchase is TEST and the one before it VALID, if they have three."""
    rows = np.flatnonzero(is_purchase)
    buyers = user[rows]
    from_end = pd.Series(buyers).groupby(buyers).cumcount(ascending=False).to_numpy()
    has_three = np.bincount(buyers)[buyers] >= 3
    part = np.full(len(user), Part.TRAIN, np.int8)
    part[rows[has_three & (from_end == 1)]] = Part.VALID
    part[rows[has_three & (from_end == 0)]] = Part.TEST
    return part
