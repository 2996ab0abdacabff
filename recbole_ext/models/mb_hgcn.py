"""MB-HGCN: a hierarchy of one global graph and the behaviors' own. Yan et al., arXiv 2306.10679."""

import scipy.sparse as sp
import torch
import torch.nn.functional as F
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_ext.data.known import KnownEvents
from recbole_ext.models.graph_base import Hierarchy, MakeGraphs
from recbole_ext.ops.graph import Graphs
from recbole_ext.ops.losses import bpr
from recbole_ext.ops.rows import add_normalized, distinct, inner_products, normalized


class MB_HGCN(Hierarchy):
    """Users attend over their behaviors' embeddings, and items weigh theirs by degree."""

    degrees: Tensor

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        self.node_dropout: float = config["node_dropout"]
        self.message_dropout = nn.Dropout(config["message_dropout"])
        self.behavior_weights = nn.Parameter(torch.ones(self.n_behaviors))

    def connect(self, matrices: list[sp.csr_array], make: MakeGraphs = Graphs) -> None:
        super().connect(matrices, make)
        degrees = self.graphs.offsets.diff().view(-1, self.n_behaviors)
        self.register_buffer("degrees", degrees.float(), persistent=False)

    def convolve(self, graphs: Graphs, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """x + Σ x_l / l, where x_l = norm(Â x_{l-1}), on each graph; or only its `rows`."""
        total = graphs.take(x, rows)
        for depth in range(1, self.n_layers):
            x = normalized(graphs(self.drop_nodes(x)))
            total = total.add(graphs.take(x, rows), alpha=1 / depth)
        return add_normalized(total, graphs(self.drop_nodes(x), rows), 1 / self.n_layers)

    def drop_nodes(self, x: Tensor) -> Tensor:
        """A dropped node sends its neighbours nothing."""
        if not (self.training and self.node_dropout):
            return x
        return x * F.dropout(x.new_ones(len(x), 1), self.node_dropout)

    def encode(self, nodes: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """H as [nodes, 1, d] and H_1 … H_K as [nodes, K, d], of all nodes or of the given ones."""
        start = self.global_level()
        local = self.local_level(start, nodes)
        return (start if nodes is None else start.index_select(0, nodes)).unsqueeze(1), local

    def attention_logits(self, local: Tensor) -> Tensor:
        """δ_k = h_kᵀ U for each k, as [users, K, K]."""
        return local @ local.mT

    def aggregate_users(self, local: Tensor) -> Tensor:
        """u_k = U softmax(δ_k / √d), as [users, K, d]."""
        return (self.attention_logits(local) / local.shape[-1] ** 0.5).softmax(-1) @ local

    def aggregate_items(self, local: Tensor, degrees: Tensor) -> Tensor:
        """v = Σ γ_k h_k with γ_k ∝ w_k n_k, as [items, 1, d]. Without edges, v is 0."""
        shares = degrees * self.behavior_weights
        total = shares.sum(1, keepdim=True)
        return ((shares / total.where(total != 0, 1)).unsqueeze(2) * local).sum(1, keepdim=True)

    def aggregate(
        self, start: Tensor, local: Tensor, degrees: Tensor, n_users: int
    ) -> tuple[Tensor, Tensor]:
        """The vectors of each behavior's task, from the encodings of `n_users` users, then items.

        Users are [users, K, d]. Items are [items, 1, d] if all tasks share them.
        """
        sizes = [n_users, len(local) - n_users]
        (user_start, item_start), (users, items) = start.split(sizes), local.split(sizes)
        return (
            self.aggregate_users(users) + user_start,
            self.aggregate_items(items, degrees[n_users:]) + item_start,
        )

    def task_vectors(self) -> tuple[Tensor, Tensor]:
        return self.aggregate(*self.encode(), self.degrees, self.n_users)

    def vectors(self) -> tuple[Tensor, Tensor]:
        users, items = self.task_vectors()
        return users[:, -1].contiguous(), items[:, -1].contiguous()

    def loss(self, batch: Interaction) -> Tensor:
        """Σ_k BPR(u_k · v) plus L2, on the batch's rows alone."""
        triples, present = self.triples(batch)
        items, places = distinct(triples[..., 1:], self.n_nodes)
        nodes = torch.cat([batch[self.USER_ID], items])
        vectors = self.aggregate(*self.encode(nodes), self.degrees[nodes], len(batch))
        users, items = (self.message_dropout(side).flatten(0, 1) for side in vectors)
        if vectors[1].shape[1] > 1:
            places = self.rows(places)
        scores = inner_products(users, items, places.flatten(0, 1))
        return bpr(scores.unflatten(0, present.shape), present) + self.penalty(triples, present)
