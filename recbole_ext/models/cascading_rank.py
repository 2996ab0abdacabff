"""CascadingRank (Ko et al., arXiv 2502.11335): personalized ranking along the funnel."""

import math

import scipy.sparse as sp
import torch
import torch.nn.functional as F
from recbole.config import Config
from torch import Tensor, nn

from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.errors import InputError
from recbole_ext.models.base import HistoryRecommender
from recbole_ext.ops.graph import Graphs

_USERS_AT_ONCE = 64  # The width at which a graph's product is quickest.


class CascadingRank(HistoryRecommender):
    """For each behavior in turn, solves r = γ Â r + α q + β c, with γ = 1 - α - β.

    q is the user and their items in that behavior, and c is the previous behavior's r.
    """

    def __init__(self, config: Config, dataset: BehaviorDataset) -> None:
        super().__init__(config, dataset)
        self.alpha: float = config["alpha"]
        self.beta: float = config["beta"]
        self.gamma = round(1 - self.alpha - self.beta, 12)
        if not 0 <= self.gamma <= 0.95:
            raise InputError(f"alpha + beta can't be {1 - self.gamma:g}: it takes 0.05 to 1.")
        # No eigenvalue of Â exceeds 1 in size, so each iteration shrinks the error by γ.
        self.n_iterations = (
            math.ceil(math.log(config["tolerance"], self.gamma)) if self.gamma else 0
        )
        self.histories = dataset.training_matrices()
        self.graphs = nn.ModuleList(Graphs([history]) for history in self.histories)

    def scores(self, users: Tensor) -> Tensor:
        return torch.cat([self._cascade(block).T for block in users.split(_USERS_AT_ONCE)])

    def _cascade(self, users: Tensor) -> Tensor:
        """The target's r on the items, as [items, users]."""
        queries = [self._query(history, users) for history in self.histories]
        ranks = queries[0]
        for graph, query in zip(self.graphs, queries, strict=True):
            ranks = pull = self.alpha * query + self.beta * ranks
            for _ in range(self.n_iterations):
                ranks = pull.add(graph(ranks), alpha=self.gamma)
        return ranks[self.n_users :]

    def _query(self, history: sp.csr_array, users: Tensor) -> Tensor:
        """q as [nodes, users]: 1 on the user, and 1 shared among their items."""
        query = torch.zeros(self.n_users + self.n_items, len(users), device=users.device)
        query[users, torch.arange(len(users))] = 1
        query[self.n_users :] = F.normalize(self.dense_rows(history, users), p=1).T
        return query
