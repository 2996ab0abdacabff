"""CascadingRank (Ko et al., arXiv 2502.11335): personalized ranking along the funnel."""

import math
from typing import Any

import scipy.sparse as sp
import torch
import torch.nn.functional as F
from recbole.config import Config
from torch import Tensor, nn

from recbole_ext.data.known import KnownEvents
from recbole_ext.errors import InputError
from recbole_ext.models.base import HistoryRecommender
from recbole_ext.ops.graph import Graphs

_USERS_AT_ONCE = 64  # The width at which a graph's product is quickest.


class CascadingRank(HistoryRecommender):
    """For each behavior in turn, solves r = γ Â r + α q + β c, with γ = 1 - α - β.

    q is the user and their items in that behavior, and c is the previous behavior's r.
    """

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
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
        self.graphs: Any = nn.ModuleList(Graphs([history > 0]) for history in self.histories)

    def scores(self, histories: list[sp.csr_array], users: Tensor | None = None) -> Tensor:
        starts = range(0, histories[0].shape[0], _USERS_AT_ONCE)
        blocks = (slice(start, start + _USERS_AT_ONCE) for start in starts)
        ranks = [
            self._cascade(
                [rows[block] for rows in histories], None if users is None else users[block]
            )
            for block in blocks
        ]
        return torch.cat([block.T for block in ranks])

    def _cascade(self, histories: list[sp.csr_array], users: Tensor | None) -> Tensor:
        """The target's r on the items, as [items, users].

        A new user borrows node 0, which is RecBole's padding and has no edges.
        """
        own = [torch.from_numpy(rows.T.toarray() > 0).to(self.nothing) for rows in histories]
        queries = [self._query(items, users) for items in own]
        ranks = queries[0]
        for graph, items, query in zip(self.graphs, own, queries, strict=True):
            ranks = pull = self.alpha * query + self.beta * ranks
            edges = (
                None
                if users is not None
                else F.normalize(items, dim=0) * graph.scale[self.n_users :]
            )
            for _ in range(self.n_iterations):
                spread = graph(ranks)
                if edges is not None:
                    spread[0] = (edges * ranks[self.n_users :]).sum(0)
                    spread[self.n_users :].addcmul_(edges, ranks[0])
                ranks = pull.add(spread, alpha=self.gamma)
        return ranks[self.n_users :]

    def _query(self, items: Tensor, users: Tensor | None) -> Tensor:
        """q as [nodes, users]: 1 on the user, and 1 shared among their [items, users] `items`."""
        query = F.pad(F.normalize(items, p=1, dim=0).contiguous(), (0, 0, self.n_users, 0))
        query[0 if users is None else users, torch.arange(items.shape[1])] = 1
        return query
