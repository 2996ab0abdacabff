"""The events that a model may learn from, in the forms that models ask for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from recbole_ext.data.histories import Histories
from recbole_ext.data.split import Part, Split
from recbole_ext.ops.sorting import stable_order


def trained_through(config: Mapping[str, Any]) -> Part:
    """The last part that the model learns from. A refit moves it on from TRAIN."""
    return Part(config["trained_through"] or Part.TRAIN)


def served_through(config: Mapping[str, Any]) -> Part:
    """How far a served user's history goes: to the test, or to the end if the model learned all."""
    return max(trained_through(config), Part.VALID)


class KnownEvents:
    """What a dataset and a saved model's snapshot of it both give a model."""

    config: Any
    split: Split
    behaviors: list[str]

    def item_tags(self) -> sp.csr_array:
        """Items × tags."""
        raise NotImplementedError

    def saved(self, group: str) -> dict[str, Any]:
        """Those of a model's `servable_tensors`, if this is its snapshot."""
        return {}

    def training_matrices(self, values: np.ndarray | None = None) -> list[sp.csr_array]:
        """Each behavior's training events as users × items, in the order of `behaviors`."""
        through, behaviors = trained_through(self.config), range(len(self.behaviors))
        return [self.split.matrix(self.split.known(through, k), values) for k in behaviors]

    def training_order(self) -> list[sp.csr_array]:
        """`training_matrices` in which a later event has a larger entry."""
        return self.training_matrices(np.arange(1, len(self.split.user) + 1))

    def training_histories(self) -> Histories:
        """Every user's training events, with their repeated visits."""
        through = trained_through(self.config)
        parts = [s.where(s.period <= through) for s in (self.split, self.split.repeats) if s]
        user, item, behavior = (
            np.concatenate([getattr(part, name) for part in parts]).astype(np.int64)
            for name in ("user", "item", "behavior")
        )
        times = [np.full(len(p.user), np.nan) if p.time is None else p.time for p in parts]
        events = Histories(self.split.shape[0], user, item, behavior, np.concatenate(times))
        by_time = events.time.argsort(kind="stable")  # It only has to merge two runs.
        return events.where(by_time[stable_order(user[by_time])])

    def training_clicks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The user, item, position and time of each. Without times, its rank in the files."""
        known, offsets = self.purchases_by_user(trained_through(self.config))
        users = self.split.user[known]
        times = known.argsort().argsort() if self.split.time is None else self.split.time[known]
        positions = np.arange(len(known)) - offsets[users]
        return users, self.split.item[known], positions, times

    def purchases_by_user(self, through: Part) -> tuple[np.ndarray, np.ndarray]:
        """The known purchases, user by user and oldest first, and where each user starts."""
        known = np.flatnonzero(self.split.known(through, self.split.target))
        known = known[stable_order(self.split.user[known])]
        counts = np.bincount(self.split.user[known], minlength=self.split.shape[0])
        return known, np.concatenate([[0], counts.cumsum()])

    def popularity(self, through: Part = Part.TRAIN) -> np.ndarray:
        """Each item's known purchases."""
        items = self.split.item[self.split.known(through, self.split.target)]
        return np.bincount(items, minlength=self.split.shape[1])
