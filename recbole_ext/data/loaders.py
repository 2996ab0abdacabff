"""Training batches under the protocol."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from recbole.config import Config
from recbole.data.dataloader import AbstractDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.data.sampler import NegativeSampler, TripleSampler
from recbole_ext.ops.sparse import union

CANDIDATES = "candidates"
"""The key of a training batch's items: [batch, behaviors, 1 + negatives], the positive first.
Where a user has nothing to learn from in a behavior, they are all 0."""
_WHOLE_SIZE = "whole_size"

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
