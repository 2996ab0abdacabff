"""Full ranking of held-out purchases. The metrics are RecBole's; each user's list is kept."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.data.interaction import Interaction
from recbole.evaluator import Evaluator
from recbole.evaluator.base_metric import TopkMetric
from recbole.evaluator.collector import DataStruct
from torch import Tensor

from recbole_ext.data.known import trained_through
from recbole_ext.data.target_loader import TargetLoader
from recbole_ext.evaluation import Scores
from recbole_ext.ops.ranking import top_k
from recbole_ext.progress import transient_bar
from recbole_ext.ranks import map_shared

SLICES = "visited", "unvisited"


@dataclass(frozen=True)
class Ranking:
    """The top items of each of a loader's users."""

    loader: TargetLoader
    items: np.ndarray
    """[users, k], in the order of `loader.users`."""
    evaluator: Evaluator
    statistics: DataStruct
    """What RecBole's collector took from the training data, for metrics such as coverage."""

    def scores(self, targets: sp.csr_array | None = None) -> Scores:
        """The metrics over the users who have some of `targets`: by default, of the loader's."""
        struct = self._struct(self.loader.targets if targets is None else targets)
        return {name: float(value) for name, value in self.evaluator.evaluate(struct).items()}

    def by_query(self, targets: sp.csr_array) -> dict[str, np.ndarray]:
        """Each of `scores` that is a mean, for each ranking that has some of `targets`."""
        struct = self._struct(targets)
        values: dict[str, np.ndarray] = {}
        for metric in self.evaluator.metric_class.values():
            if isinstance(metric, TopkMetric):
                unaveraged = copy.copy(metric)
                unaveraged.topk_result = partial(_at_cutoffs, metric.topk)
                values |= unaveraged.calculate_metric(struct)
        return values

    def slices(self) -> dict[str, dict[str, Any] | None]:
        return {
            name: self.scores(part) | {"count": part.nnz} if part.nnz else None
            for name, part in sliced_targets(self.loader).items()
        }

    def _struct(self, targets: sp.csr_array) -> DataStruct:
        counts = np.diff(targets.indptr)
        owners = np.repeat(np.arange(len(counts)), counts)
        found, ranks = np.nonzero(self.items[owners] == targets.indices[:, None])
        table = np.zeros((len(counts), self.items.shape[1] + 1), np.int32)
        table[owners[found], ranks] = 1
        table[:, -1] = counts

        struct = copy.deepcopy(self.statistics)
        struct["rec.topk"] = torch.from_numpy(table[counts > 0])
        struct["rec.items"] = torch.from_numpy(self.items[counts > 0])
        return struct


def _at_cutoffs(cutoffs: list[int], name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}@{k}": values[:, k - 1].astype(float) for k in cutoffs}


def sliced_targets(loader: TargetLoader) -> dict[str, sp.csr_array]:
    """The targets that training holds under another behavior, and the rest."""
    dataset, targets = loader.dataset, loader.targets
    visits = dataset.split.matrix(dataset.split.visits(trained_through(dataset.config)))
    visits = visits[loader.users]
    return dict(zip(SLICES, (targets.multiply(visits).tocsr(), targets > visits), strict=True))


def rank(
    loader: TargetLoader, score: Callable[[Interaction], Tensor], k: int, show_progress: bool
) -> np.ndarray:
    """The top `k` of each user, as [users, k]. `score` gives a batch's [users, items] scores."""
    batches = transient_bar(loader, "Ranking", show_progress)
    lists = map_shared(lambda batch: top_k(score(batch[0]), k, excluded=batch[1]).cpu(), batches)
    return torch.cat(lists).numpy()
