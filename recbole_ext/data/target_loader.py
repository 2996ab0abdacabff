"""Batches of the rankings that an evaluation makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.dataloader import AbstractDataLoader, FullSortEvalDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.ops.ranking import rows_at_once
from recbole_ext.settings.table import MODELS

_MANY_SCORES = 1 << 20
"""An `eval_batch_size` below the defaults asks to save memory, and is kept to the letter."""


class TargetLoader(FullSortEvalDataLoader):
    """The rankings to make: one for each user with a held-out purchase, or each held-out click.

    `users`, `targets` and `bought` have a row for each ranking.
    """

    def __init__(
        self, config: Config, dataset: BehaviorDataset, sampler: Any, shuffle: bool = False
    ):
        # RecBole's own constructor is skipped: it builds Python sets, user by user.
        self.uid_field, self.iid_field = dataset.uid_field, dataset.iid_field
        split, part = dataset.split, dataset.part
        assert part is not None, "A loader takes one of the datasets that `build` returns."
        users, items = (dataset.inter_feat[f].numpy() for f in (self.uid_field, self.iid_field))
        queries = dataset.queries()
        first_rows = np.unique(queries, return_index=True)[1]
        self.users = users[first_rows]
        shape, bought = (len(self.users), dataset.item_num), dataset.excluded(part)
        self.targets = sp.csr_array((np.ones(len(items), bool), (queries, items)), shape)
        self.bought = bought[self.users]
        columns = dataset.inter_feat.interaction.items()
        self._inputs = dataset.copy(Interaction({name: c[first_rows] for name, c in columns}))
        self._inputs.inter_feat[self.iid_field].zero_()  # Some models want it; none may see it.
        self.sample_size = len(self.users)

        self.uid_list = torch.from_numpy(self.users)
        positives = split.matrix(split.purchases(part))
        self.uid2items_num = np.diff(positives.indptr)
        self.uid2positive_item = _ItemsByUser(positives)
        self.uid2history_item = _ItemsByUser(bought)
        AbstractDataLoader.__init__(self, config, dataset, sampler, shuffle=False)

    def _init_batch_size_and_step(self) -> None:
        n_scores, n_items = self.config["eval_batch_size"], self._dataset.item_num
        self.step = min(max(n_scores // n_items, 1), 4096)
        if self.config["model"] in MODELS and n_scores >= _MANY_SCORES:
            self.step = rows_at_once(n_items, n_scores)
        self._batch_size = self.step * n_items

    def collate_fn(
        self, index: list[int]
    ) -> tuple[Interaction, tuple[Tensor, Tensor], Tensor, Tensor]:
        interaction = self.transform(self._dataset, self._inputs[index])
        return interaction, _entries(self.bought[index]), *_entries(self.targets[index])


class _ItemsByUser:
    """A matrix read as RecBole's arrays of item tensors are. It has a row for every user."""

    def __init__(self, matrix: sp.csr_array) -> None:
        self._matrix = matrix

    def __getitem__(self, user: int | Sequence[int]) -> Tensor | list[Any]:
        if np.ndim(user):
            return [self[int(one)] for one in np.asarray(user)]
        start, end = self._matrix.indptr[user:][:2]
        return torch.from_numpy(self._matrix.indices[start:end]).long()


def _entries(matrix: sp.csr_array) -> tuple[Tensor, Tensor]:
    rows, columns = matrix.tocoo().coords
    return torch.from_numpy(rows).long(), torch.from_numpy(columns).long()
