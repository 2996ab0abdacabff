"""STAN: sequence and time aware neighbourhood. Garg et al., SIGIR 2019."""

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_ext.data.known import KnownEvents
from recbole_ext.models.base import Untrained
from recbole_ext.models.session_base import SessionRecommender

_BLOCK = 128
"""Sessions scored at once. Each holds all the clicks of all its neighbours."""


class STAN(Untrained, SessionRecommender):
    """Recommends what similar, recent sessions clicked near the item that they share last."""

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        self.n_neighbours: int = config["n_neighbours"]
        self.position_scale: float = config["position_scale"]
        self.distance_scale: float = config["distance_scale"]

        owners, items, positions, times = dataset.training_clicks()
        self.past = _last_positions(owners, items, positions, dataset.split.shape)
        ends = np.full(self.past.shape[0], times.min())
        np.maximum.at(ends, owners, times)
        ages = (times.max() - ends) / (np.ptp(times) or 1)
        # The current session's length and time would scale all of its scores alike.
        lengths = np.bincount(owners, minlength=len(ends)).clip(1)
        weights = np.exp(-ages / config["age_scale"]) / np.sqrt(lengths)
        self.weighted = (sp.diags_array(weights) @ (self.past > 0)).T.tocsr()
        """Items × the past sessions that are found through them."""
        if limit := config["sessions_per_item"]:
            _keep_largest(self.weighted, limit)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        sessions = self.sessions(interaction)
        columns = sessions.owner, sessions.items, sessions.position, sessions.restore
        owners, items, positions, restore = (column.numpy() for column in columns)
        current = _last_positions(owners, items, positions, (len(sessions), self.n_items))[restore]
        scores = torch.zeros(current.shape)
        for start in range(0, len(scores), _BLOCK):
            self.add_votes(current[start : start + _BLOCK], scores[start : start + _BLOCK])
        return scores.to(self.nothing.device)

    def neighbours(self, current: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row of `current` with each of its nearest past sessions, and their similarity."""
        counts = np.diff(current.indptr)
        lengths = np.maximum.reduceat(current.data, current.indptr[:-1])
        recency = current.astype(float)
        recency.data = np.exp((current.data - lengths.repeat(counts)) / self.position_scale)
        similar = recency @ self.weighted
        _keep_largest(similar, self.n_neighbours)
        nearest = similar.tocoo()
        return nearest.row.astype(np.int64), nearest.col, nearest.data

    def add_votes(self, current: sp.csr_array, scores: Tensor) -> None:
        rows, neighbours, similarities = self.neighbours(current)
        clicks = self.past[neighbours]
        counts = np.diff(clicks.indptr)
        cells = rows.repeat(counts) * self.n_items + clicks.indices
        # The anchor is the neighbour's position of the shared item that is latest in `current`.
        span = np.int64(clicks.data.max(initial=0)) + 1
        keys = current.toarray().ravel()[cells] * span + clicks.data
        anchors = np.maximum.reduceat(keys, clicks.indptr[:-1]) % span
        distances = abs(clicks.data - anchors.repeat(counts))
        votes = similarities.repeat(counts) * np.exp(-distances / self.distance_scale)
        scores.view(-1).index_add_(0, torch.from_numpy(cells), torch.from_numpy(votes).float())


def _keep_largest(matrix: sp.csr_array, k: int) -> None:
    """Leave each row its `k` largest entries. Of equal ones, those in the first columns stay."""
    for row in np.flatnonzero(np.diff(matrix.indptr) > k):
        span = slice(*matrix.indptr[row : row + 2])
        values, columns = matrix.data[span], matrix.indices[span]
        cut = np.partition(values, -k)[-k]
        tied, room = np.flatnonzero(values == cut), k - np.count_nonzero(values > cut)
        values *= values >= cut
        values[tied[columns[tied].argsort()[room:]]] = 0
    matrix.eliminate_zeros()


def _last_positions(
    owners: np.ndarray, items: np.ndarray, positions: np.ndarray, shape: tuple[int, int]
) -> sp.csr_array:
    """Sessions × items, with the position from 1 of the last click on each."""
    _, last = np.unique((owners.astype(np.int64) * shape[1] + items)[::-1], return_index=True)
    # For a product with wider indices, SciPy would widen all the past sessions' each time.
    places, *pairs = (column[::-1][last].astype(np.int32) for column in (positions, owners, items))
    return sp.csr_array((places + 1, pairs), shape)
