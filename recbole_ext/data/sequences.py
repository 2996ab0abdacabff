"""Event logs for RecBole's sequential models."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.dataset import SequentialDataset
from recbole.data.interaction import Interaction

from recbole_ext.data.dataset import BehaviorDataset, trained_through
from recbole_ext.data.split import Part
from recbole_ext.errors import InputError

_START = "history_start"


class BehaviorSequenceDataset(BehaviorDataset, SequentialDataset):
    """Each purchase with the purchases known before it.

    A purchase is stored once. A row points into `known_items`, and its history is cut when a
    batch is made.
    """

    keeps_repeats = True
    known_items: torch.Tensor
    """The purchases that this part's histories may hold, user by user, oldest first."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._aug_presets()
        if self.by_session and set(config["eval_args"]["mode"].values()) != {"full"}:
            raise InputError(
                "Held-out sessions need eval_args mode: full. "
                "RecBole's sampled ranking would mix up a session's prefixes."
            )
        purchases = self.split.behavior == self.split.target
        self._has_repeats = self.split.matrix(purchases).nnz < purchases.sum()

    def _benchmark_presets(self) -> None:
        """Pre-split files hold events here, not RecBole's ready-made prefixes."""

    def build(self) -> list[BehaviorDataset]:
        datasets = super().build()
        train = datasets[Part.TRAIN]  # RecBole counts FLOPs on a row of the whole dataset.
        self.inter_feat, self.known_items = train.inter_feat, train.known_items
        return datasets

    def _build_part(self, part: Part) -> BehaviorDataset:
        if part is Part.TRAIN:
            through = trained_through(self.config)
        else:
            through = part if self.by_session else Part(part - 1)
        known, offsets = self._purchases_by_user(through)

        if part is Part.TRAIN or self.by_session:  # Each but a user's first follows those before.
            ends = np.flatnonzero(np.diff(self.split.user[known]) == 0) + 1
            if part is not Part.TRAIN:
                ends = ends[self.split.part[known[ends]] == part]
            if not len(ends):
                raise InputError(
                    f"No {self.uid_field} has two {self.behaviors[-1]!r} events in the "
                    f"{part.name.lower()} set, so there is no next one to predict."
                )
            rows = self._pairs(known[ends])
        else:
            rows = self._pairs(self.split.purchases(part))
            ends = offsets[rows[self.uid_field] + 1]
        starts = np.maximum(offsets[rows[self.uid_field]], ends - self.max_item_list_len)
        # RecBole's models need a last position, so an empty history is the final padding item.
        rows[_START] = np.where(ends > starts, starts, len(known))
        rows[self.item_list_length_field] = np.maximum(ends - starts, 1)

        dataset = self.copy(Interaction({name: torch.from_numpy(c) for name, c in rows.items()}))
        dataset.part = part
        dataset.known_items = torch.from_numpy(np.append(self.split.item[known], 0)).long()
        return dataset

    def _purchases_by_user(self, through: Part) -> tuple[np.ndarray, np.ndarray]:
        """The known purchases, user by user and oldest first, and where each user starts."""
        known = np.flatnonzero(self.split.known(through, self.split.target))
        known = known[np.argsort(self.split.user[known], kind="stable")]
        counts = np.bincount(self.split.user[known], minlength=self.user_num)
        return known, np.concatenate([[0], counts.cumsum()])

    def training_clicks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The user, item, position and time of each. Without times, its place in the files."""
        known, offsets = self._purchases_by_user(trained_through(self.config))
        users, times = self.split.user[known], self.split.time
        positions = np.arange(len(known)) - offsets[users]
        return users, self.split.item[known], positions, known if times is None else times[known]

    def __getitem__(self, index: Any, join: bool = True) -> Interaction:
        rows = super().__getitem__(index, join)
        steps = torch.arange(self.max_item_list_len)
        is_real = steps < rows[self.item_list_length_field].unsqueeze(-1)
        places = torch.where(is_real, rows[_START].unsqueeze(-1) + steps, -1)
        rows[self.iid_field + self.config["LIST_SUFFIX"]] = self.known_items[places]
        del rows[_START]
        return rows

    def excluded(self, part: Part) -> sp.csr_array:
        """Where people buy an item again, an earlier purchase may be the answer."""
        return (
            sp.csr_array(self.split.shape, dtype=bool)
            if self._has_repeats
            else super().excluded(part)
        )
