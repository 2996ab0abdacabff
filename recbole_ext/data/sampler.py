"""Draws positives and negatives for many users at once."""

import numpy as np
import scipy.sparse as sp


class TripleSampler:
    """Uniform draws from each user's own items, and from the items that they lack.

    Nothing is rejected and drawn again, so a user who has nearly every item costs no more than
    any other. Item 0 is RecBole's padding, and is never drawn.
    """

    def __init__(self, own: sp.csr_array, avoided: sp.csr_array) -> None:
        """Both are users × items, with sorted rows. Negatives stay out of `avoided`."""
        self._own = own
        self._n_items = own.shape[1]
        self._starts = avoided.indptr
        counts = np.diff(avoided.indptr)
        self._n_free = self._n_items - 1 - counts
        # For each avoided item, how many free items lie below it; ascending over all users.
        users = np.repeat(np.arange(own.shape[0]), counts)
        free_below = avoided.indices - 1 - (np.arange(avoided.nnz) - avoided.indptr[users])
        self._free_below = users * self._n_items + free_below

    def draw(self, users: np.ndarray, n_negatives: int, rng: np.random.Generator) -> np.ndarray:
        """[users, 1 + n_negatives] items, the positive first. Ascending `users` are quickest.

        A user without a positive, or without a possible negative, gets zeros.
        """
        drawn = np.zeros((len(users), 1 + n_negatives), np.int64)
        starts, ends = self._own.indptr[users], self._own.indptr[users + 1]
        able = (ends > starts) & (self._n_free[users] > 0)
        drawn[able, 0] = self._own.indices[rng.integers(starts[able], ends[able])]

        # The r-th free item is r + 1, moved up by the avoided items that come before it.
        column = users[able, None].astype(np.int64)
        ranks = rng.integers(self._n_free[column], size=(len(column), n_negatives))
        passed = np.searchsorted(self._free_below, column * self._n_items + ranks, side="right")
        drawn[able, 1:] = ranks + 1 + passed - self._starts[column]
        return drawn
