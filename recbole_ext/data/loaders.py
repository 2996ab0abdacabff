"""Batches under the protocol, for training and for full ranking."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.dataloader import AbstractDataLoader, FullSortEvalDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.data.sampler import NegativeSampler, TripleSampler
from recbole_ext.ops.ranking import rows_at_once
from recbole_ext.ops.sparse import union
from recbole_ext.settings.table import MODELS

CANDIDATES = "candidates"
"""The key of a training batch's items: [batch, behaviors, 1 + negatives], the positive first.
Where a user has nothing to learn from in a behavior, they are all 0."""
_WHOLE_SIZE = "whole_size"
_MANY_SCORES = 1 << 20
"""An `eval_batch_size` below the defaults asks to save memory, and is kept to the letter."""

Shard = tuple[Interaction, float]
"""A process's part of a batch, and the weight by which the parts' losses add up to the batch's."""


def shard_rows(batch: Interaction, rank: int, count: int) -> Shard:
    """A batch too small to deal out goes whole to every process."""
    if len(batch) < count:
        return batch, 1 / count
    own = batch[rank::count]
    own[_WHOLE_SIZE] = torch.full([len(own)], len(batch))
    return own, len(own) / len(batch)


def whole_size(batch: Interaction) -> int | Tensor:
    """The rows of the batch, of which this may be one process's part."""
    return batch[_WHOLE_SIZE][0] if _WHOLE_SIZE in batch else len(batch)


class SampledLoader(AbstractDataLoader):
    """Training batches that are drawn anew for each epoch."""

    def batches(self, rng: np.random.Generator) -> Iterator[Interaction]:
        raise NotImplementedError

    def in_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        """The numbers below `sample_size`."""
        order = rng.permutation(self.sample_size) if self.shuffle else np.arange(self.sample_size)
        return np.split(order, range(self.step, self.sample_size, self.step))

    def _init_batch_size_and_step(self) -> None:
        """Where a step costs the whole graph or table, `max_batches` keeps an epoch linear."""
        size, most = self.config["train_batch_size"], self.config["max_batches"]
        self.step = self._batch_size = max(size, math.ceil(self.sample_size / most) if most else 0)

    def __iter__(self) -> Iterator[Interaction]:
        # All randomness comes from `generator`, whose state checkpoints keep.
        seed = int(torch.randint(2**62, (), generator=self.generator))
        return self.batches(np.random.default_rng(seed))


class TripleLoader(SampledLoader):
    """An epoch visits each user once, with a positive and its negatives for every behavior."""

    def __init__(
        self, config: Config, dataset: BehaviorDataset, sampler: None, shuffle: bool = True
    ):
        matrices = dataset.training_matrices()
        touched = union(matrices)
        shared = NegativeSampler(touched) if config["negatives_avoid"] == "all" else None
        self._samplers = [TripleSampler(own, shared or NegativeSampler(own)) for own in matrices]
        self._users = np.flatnonzero(np.diff(touched.indptr))
        self.sample_size = len(self._users)
        super().__init__(config, dataset, sampler, shuffle)

    def batches(self, rng: np.random.Generator) -> Iterator[Interaction]:
        n_negatives = self.config["train_neg_sample_args"]["sample_num"]
        drawn = np.stack([s.draw(self._users, n_negatives, rng) for s in self._samplers], axis=1)
        for chosen in self.in_batches(rng):
            yield Interaction(
                {self._dataset.uid_field: self._users[chosen], CANDIDATES: drawn[chosen]}
            )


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
