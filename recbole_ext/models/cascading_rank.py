"""CascadingRank (Ko et al., arXiv 2502.11335): personalized ranking along the funnel."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from torch import Tensor, nn

from recbole_ext.data.known import KnownEvents
from recbole_ext.data.sizes import EVENTS, GRAPH_BYTES_AN_EVENT, Sizes
from recbole_ext.errors import InputError
from recbole_ext.memory import Needs
from recbole_ext.models.linear_base import AT_ONCE, LinearRecommender
from recbole_ext.ops.graph import ITEMS, USERS, Graphs


class CascadingRank(LinearRecommender):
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
        # No eigenvalue of Â exceeds 1 in size, so each trip there and back shrinks the error by γ².
        steps = math.log(config["tolerance"], self.gamma) if self.gamma else 0
        self.n_trips = max(math.ceil(steps / 2) - 1, 0)
        graphs = [Graphs([history > 0]) for history in self.histories]
        self.graphs: Any = nn.ModuleList(graphs)
        self.item_scales = [graph.side_scales()[ITEMS].flatten().numpy() for graph in graphs]
        self.n_inputs = len(self.graphs) * self.n_items

    @classmethod
    def needs(cls, config: Config, sizes: Sizes) -> Needs:
        """The graphs, and the cascade's dense states for one block of users."""
        states = 4 * AT_ONCE * (6 + 3 * sizes.behaviors) * sizes.items
        return {EVENTS: GRAPH_BYTES_AN_EVENT * sizes.events + states}

    def profiles(self, histories: list[sp.csr_array]) -> sp.csr_array:
        """Each behavior's q, as weights on items alone.

        What q puts on the user stays there, fading by β from one behavior to the next, and in
        each it passes γ Â of itself to their items. So the user needs no node of their own.
        """
        parts, on_user = [], 0.0
        for k, (rows, item_scale) in enumerate(zip(histories, self.item_scales, strict=True)):
            weight = self.alpha + self.beta * (k == 0)
            on_user = weight + self.beta * on_user
            counts = np.diff(rows.indptr).repeat(np.diff(rows.indptr))
            passed = self.gamma * on_user * item_scale[rows.indices] / np.sqrt(counts)
            entries = (weight / counts + passed).astype(np.float32), rows.indices, rows.indptr
            parts.append(sp.csr_array(entries, rows.shape))
        return sp.hstack(parts, format="csr")

    def apply_map(self, profiles: sp.csr_array) -> Tensor:
        *_, target = self._cascade(self.graphs, self._dense(profiles).split(self.n_items))
        return target.T

    def columns(self, items: sp.csr_array) -> Tensor:
        """Each solve is a symmetric map, so the cascade's transpose is the cascade backward."""
        marks = self._dense(items)
        pulls = [marks] + [torch.zeros_like(marks)] * (len(self.graphs) - 1)
        return torch.cat(list(self._cascade(self.graphs[::-1], pulls))[::-1])

    def _cascade(self, graphs: Sequence[Graphs], pulls: Sequence[Tensor]) -> Iterator[Tensor]:
        """The items' part of each r, for [items, n] `pulls` in the place of α q."""
        users, items = pulls[0].new_zeros(()), pulls[0].new_zeros(())
        for k, graph in enumerate(graphs):
            pull = pulls[k].unsqueeze(1)
            if k:  # Only now is the users' part of the last r needed.
                users = users.add(graphs[k - 1].spread(USERS, items), alpha=self.gamma) * self.beta
                pull = pull + self.beta * items + self.gamma * graph.spread(ITEMS, users)
            items = pull
            for _ in range(self.n_trips):
                items = pull.add(
                    graph.spread(ITEMS, graph.spread(USERS, items)), alpha=self.gamma**2
                )
            yield items.squeeze(1)

    def _dense(self, rows: sp.csr_array) -> Tensor:
        return torch.from_numpy(rows.T.toarray(order="C")).to(self.nothing.device)
