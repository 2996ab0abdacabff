"""Draws positives and negatives for many users at once."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor


class NegativeSampler:
    """Uniform draws from the items that each user lacks.

    Nothing is rejected and drawn again, so a user who has nearly every item costs no more than
    any other. Item 0 is RecBole's padding, and goes only to a user who lacks nothing.
    """

    def __init__(self, avoided: sp.csr_array) -> None:
        """`avoided` is users × items, with sorted rows."""
        n_users, self._n_items = avoided.shape
        self._starts = avoided.indptr
        counts = np.diff(avoided.indptr)
        self._n_free = self._n_items - 1 - counts
        # For each avoided item, how many free items lie below it; ascending over all users.
        users = np.repeat(np.arange(n_users), counts)
        free_below = avoided.indices - 1 - (np.arange(avoided.nnz) - avoided.indptr[users])
        self._free_below = users * self._n_items + free_below

    def draw(self, users: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """[users, count] items. Ascending `users` are quickest."""
        column = users[:, None].astype(np.int64)
        ranks = rng.integers(np.maximum(self._n_free[column], 1), size=(len(users), count))
        # The r-th free item is r + 1, moved up by the avoided items that come before it.
        passed = np.searchsorted(self._free_below, column * self._n_items + ranks, side="right")
        return np.where(self._n_free[column] > 0, ranks + 1 + passed - self._starts[column], 0)

    def sample_by_user_ids(self, user_ids: np.ndarray, _item_ids: object, num: int) -> Tensor:
        """What RecBole's loader asks of a sampler: all first negatives, then all second ones."""
        rng = np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002 - RecBole seeds this.
        return torch.from_numpy(self.draw(np.asarray(user_ids), num, rng).T.ravel())


class PopularitySampler(NegativeSampler):
    """Draws in proportion to `counts`. A user who has most of that weight may get uniform ones."""

    _ROUNDS = 20

    def __init__(self, avoided: sp.csr_array, counts: np.ndarray) -> None:
        super().__init__(avoided)
        self._avoided, self._pool = avoided, np.repeat(np.arange(len(counts)), counts)

    def draw(self, users: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        drawn = super().draw(users, count, rng)
        pending = np.arange(drawn.size)
        for _ in range(self._ROUNDS):
            if len(pending):
                items = rng.choice(self._pool, len(pending))
                is_own = self._avoided[users[pending // count], items]
                drawn.flat[pending[~is_own]], pending = items[~is_own], pending[is_own]
        return drawn


class TripleSampler:
    """One of each user's own items, with negatives."""

    def __init__(self, own: sp.csr_array, negatives: NegativeSampler) -> None:
        self._own, self._negatives = own, negatives

    def draw(self, users: np.ndarray, n_negatives: int, rng: np.random.Generator) -> np.ndarray:
        """[users, 1 + n_negatives] items, the positive first.

        A user without a positive, or without a possible negative, gets zeros.
        """
        drawn = np.zeros((len(users), 1 + n_negatives), np.int64)
        starts, ends = self._own.indptr[users], self._own.indptr[users + 1]
        able = ends > starts
        drawn[able, 0] = self._own.indices[rng.integers(starts[able], ends[able])]
        drawn[able, 1:] = self._negatives.draw(users[able], n_negatives, rng)
        drawn[drawn[:, 1] == 0] = 0
        return drawn
