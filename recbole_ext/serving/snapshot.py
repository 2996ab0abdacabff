"""What a saved model keeps of its dataset."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from recbole_ext.data.known import KnownEvents, served_through
from recbole_ext.data.split import Split
from recbole_ext.serving.ids import Ids
from recbole_ext.serving.store import Stored
from recbole_ext.settings.table import MODELS


class Snapshot(KnownEvents):
    """The events before the test, or all of them after `refit=all`, and the items' tags."""

    def __init__(self, stored: Stored) -> None:
        manifest, self.tensors = stored.manifest, stored.tensors
        self.config = defaultdict(lambda: None, manifest.settings, device="cpu")
        self.model, self.behaviors = manifest.model, manifest.behaviors
        self.task = MODELS[manifest.model].task
        self.through = served_through(self.config)
        self.users, self.items = Ids(stored.ids["users"]), Ids(stored.ids["items"])
        repeats = self._split("repeats") if "repeats" in self.tensors else None
        self.split = self._split("events", repeats)

    def _split(self, group: str, repeats: Split | None = None) -> Split:
        columns: dict[str, Any] = {name: c.numpy() for name, c in self.tensors[group].items()}
        columns.setdefault("time", None)
        shape = len(self.users), len(self.items)
        return Split(shape, len(self.behaviors) - 1, **columns, repeats=repeats)

    def item_tags(self) -> sp.csr_array:
        items, tags = self.tensors["tags"]["pairs"].numpy()
        shape = self.split.shape[1], tags.max(initial=-1) + 1
        return sp.csr_array((np.ones(len(tags), bool), (items, tags)), shape)

    def saved(self, group: str) -> dict[str, Any]:
        return self.tensors.get(group, {})

    def is_read(self, behaviors: np.ndarray) -> np.ndarray:
        """Which events of those behaviors the model can score from."""
        return (behaviors == self.split.target) | (self.task == "behaviors")

    @cached_property
    def has_events(self) -> np.ndarray:
        """For each user, whether there is anything to score them by."""
        users = self.split.user[self.is_read(self.split.behavior)]
        return np.bincount(users, minlength=self.split.shape[0]) > 0

    @cached_property
    def purchased(self) -> sp.csr_array:
        return self.split.matrix(self.split.behavior == self.split.target)

    @cached_property
    def visited(self) -> sp.csr_array:
        """In any behavior, the target included."""
        return self.split.matrix(np.ones(len(self.split.user), bool))
