"""OwnHistory: what the user has already visited, and then what is popular."""

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from torch import Tensor

from recbole_ext.data.known import KnownEvents
from recbole_ext.models.base import HistoryRecommender


class OwnHistory(HistoryRecommender):
    """Visited items go first, the deepest behavior first, and then by recency or popularity."""

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        counts = np.bincount(self.histories[-1].indices, minlength=self.n_items)
        self.popularity = counts / (counts.max() + 1)
        self.has_times = dataset.split.time is not None

    def scores(self, histories: list[sp.csr_array]) -> Tensor:
        scores = np.tile(self.popularity.astype(np.float32), (histories[0].shape[0], 1))
        # Every tie-break is below 1, so a step down the funnel outweighs it.
        for depth, visits in enumerate(histories[:-1], start=1):
            tie_break = _recency(visits) if self.has_times else self.popularity[visits.indices]
            scores[visits.nonzero()] = depth + tie_break
        return torch.from_numpy(scores)


def _recency(order: sp.csr_array) -> np.ndarray:
    """For each entry, the share of its user's entries that are older."""
    counts = np.diff(order.indptr)
    users = np.repeat(np.arange(len(counts)), counts)
    places = np.lexsort((order.data, users)).argsort()
    return (places - order.indptr[users]) / counts[users]
