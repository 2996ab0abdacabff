"""OwnHistory: what the user has already visited, and then what is popular."""

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from torch import Tensor

from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.models.base import HistoryRecommender


class OwnHistory(HistoryRecommender):
    """Visited items go first, the deepest behavior first, and then by recency or popularity."""

    popularity: Tensor

    def __init__(self, config: Config, dataset: BehaviorDataset) -> None:
        super().__init__(config, dataset)
        *visits, purchases = dataset.training_order()
        counts = np.bincount(purchases.indices, minlength=self.n_items)
        popularity = counts / (counts.max() + 1)
        self.register_buffer("popularity", torch.from_numpy(popularity).float(), persistent=False)

        # Every tie-break is below 1, so a step down the funnel outweighs it.
        self.own = sp.csr_array(purchases.shape)
        for depth, matrix in enumerate(visits, start=1):
            tie_break = _recency(matrix) if dataset.has_times else popularity[matrix.indices]
            scores = sp.csr_array((depth + tie_break, matrix.indices, matrix.indptr), matrix.shape)
            self.own = self.own.maximum(scores)

    def scores(self, users: Tensor) -> Tensor:
        return torch.maximum(self.dense_rows(self.own, users), self.popularity)


def _recency(order: sp.csr_array) -> np.ndarray:
    """For each entry, the share of its user's entries that are older."""
    counts = np.diff(order.indptr)
    users = np.repeat(np.arange(len(counts)), counts)
    places = np.lexsort((order.data, users)).argsort()
    return (places - order.indptr[users]) / counts[users]
