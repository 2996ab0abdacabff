"""Events grouped by whose they are: stored users', or those of a request."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Histories:
    """The events of `count` owners: owner after owner, each one's oldest first."""

    count: int
    owner: np.ndarray
    item: np.ndarray
    behavior: np.ndarray
    time: np.ndarray
    """NaN where there is none."""

    def where(self, kept: np.ndarray) -> "Histories":
        columns = self.owner, self.item, self.behavior, self.time
        return Histories(self.count, *(column[kept] for column in columns))

    def of(self, owners: np.ndarray) -> "Histories":
        """The histories of those owners, numbered in that order."""
        rows, places = ranges(self.owner.searchsorted(owners), self.owner.searchsorted(owners + 1))
        return Histories(
            len(owners), rows, self.item[places], self.behavior[places], self.time[places]
        )

    def ages(self) -> np.ndarray:
        """How many of its owner's events follow each."""
        ends = np.bincount(self.owner, minlength=self.count).cumsum()
        return ends[self.owner] - 1 - np.arange(len(self.owner))

    def is_last_of_item(self) -> np.ndarray:
        """Which events are their owner's latest on their item."""
        keys = self.item * self.count + self.owner
        is_last = np.zeros(len(keys), bool)
        is_last[::-1][np.unique(keys[::-1], return_index=True)[1]] = True
        return is_last

    def matrices(self, n_behaviors: int, n_items: int) -> list[sp.csr_array]:
        """Each behavior's owners × items. A later event has a larger entry; repeats merge."""
        keys = (self.behavior * self.count + self.owner) * n_items + self.item
        keys, firsts = np.unique(keys, return_index=True)
        shape = n_behaviors * self.count, n_items
        pairs = np.array(np.divmod(keys, n_items), np.int32)  # Or a product widens a model's own.
        stacked = sp.csr_array((firsts + 1, tuple(pairs)), shape)
        return [stacked[start : start + self.count] for start in range(0, shape[0], self.count)]


def ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each number in the ranges, after the index of its range."""
    counts = ends - starts
    rows = np.arange(len(counts)).repeat(counts)
    return rows, np.arange(len(rows)) + (ends - counts.cumsum())[rows]


def median_gap(owners: np.ndarray, times: np.ndarray) -> float | None:
    """The usual pause between an owner's events: a unit of time that the data's doesn't change."""
    gaps = np.diff(times)[np.diff(owners) == 0]
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else None
