"""What a saved model keeps of its dataset."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from recbole_ext.data.known import KnownEvents, trained_through
from recbole_ext.data.split import Part, Split
from recbole_ext.serving.store import Stored
from recbole_ext.settings.table import MODELS


class Snapshot(KnownEvents):
    """The events before the test, or all of them after `refit=all`, and the items' tags."""

    def __init__(self, stored: Stored) -> None:
        manifest, self.tensors = stored.manifest, stored.tensors
        self.config = defaultdict(lambda: None, manifest.settings, device="cpu")
        self.behaviors = manifest.behaviors
        self.task = MODELS[manifest.model].task
        self.through = max(trained_through(self.config), Part.VALID)
        """How far a user's history goes. The model itself may have learned from less."""
        shape = len(stored.ids["users"]), len(stored.ids["items"])
        events = {"time": None} | {name: c.numpy() for name, c in self.tensors["events"].items()}
        self.split = Split(shape, len(self.behaviors) - 1, **events)  # type: ignore[arg-type]

    def item_tags(self) -> sp.csr_array:
        items, tags = self.tensors["tags"]["pairs"].numpy()
        shape = self.split.shape[1], tags.max(initial=-1) + 1
        return sp.csr_array((np.ones(len(tags), bool), (items, tags)), shape)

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
