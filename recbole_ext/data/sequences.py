"""Event logs for RecBole's sequential models."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.dataset import SequentialDataset
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.data.known import trained_through
from recbole_ext.data.split import Part
from recbole_ext.errors import InputError

_START, _END = "history_start", "history_end"


def cut_histories(starts: Tensor, ends: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """The last `limit` places of each range, as [ranges, limit] padded with -1, and how many.

    RecBole's models need a last position, so an empty history counts one of its padding.
    """
    lengths = (ends - starts).clamp_max(limit).unsqueeze(-1)
    steps = torch.arange(limit)
    places = torch.where(steps < lengths, ends.unsqueeze(-1) - lengths + steps, -1)
    return places, lengths.squeeze(-1).clamp_min(1)


class BehaviorSequenceDataset(BehaviorDataset, SequentialDataset):
    """Each purchase with the purchases known before it.

    A purchase is stored once. A row points into `known_items`, and its history is cut when a
    batch is made.
    """

    keeps_repeats = True
    known_items: Tensor
    """The purchases that this part's histories may hold, user by user, oldest first. Then 0."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._aug_presets()
        if self.by_session and config["exclude"] == "visited":
            raise InputError("exclude=visited needs a split of each user, not of whole sessions.")
        if self.by_session and set(config["eval_args"]["mode"].values()) != {"full"}:
            raise InputError(
                "Held-out sessions need eval_args mode: full. "
                "RecBole's sampled ranking would mix up a session's prefixes."
            )
        purchases = self.split.behavior == self.split.target
        has_repeats = self.split.matrix(purchases).nnz < purchases.sum()
        is_asked = config["exclude"] == "visited"
        self.excludes_purchases = is_asked or not (has_repeats or self.by_session)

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
        known, offsets = self.purchases_by_user(through)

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
        rows |= {_START: offsets[rows[self.uid_field]], _END: ends}
        dataset = self.copy(Interaction({name: torch.from_numpy(c) for name, c in rows.items()}))
        dataset.part = part
        dataset.known_items = torch.from_numpy(np.append(self.split.item[known], 0)).long()
        return dataset

    def __getitem__(self, index: Any, join: bool = True) -> Interaction:
        rows = super().__getitem__(index, join)
        places, lengths = cut_histories(rows[_START], rows[_END], self.max_item_list_len)
        rows[self.iid_field + self.config["LIST_SUFFIX"]] = self.known_items[places]
        rows[self.item_list_length_field] = lengths
        del rows[_START], rows[_END]
        return rows

    def excluded(self, part: Part) -> sp.csr_array:
        """Where people buy an item again, an earlier purchase may be the answer."""
        nothing = sp.csr_array(self.split.shape, dtype=bool)
        return super().excluded(part) if self.excludes_purchases else nothing
