"""MB-HGCN: a hierarchy of one global graph and the behaviors' own. Yan et al., arXiv 2306.10679."""

import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_ext.data.known import KnownEvents
from recbole_ext.data.loaders import CANDIDATES
from recbole_ext.models.graph_base import Hierarchy, MakeGraphs
from recbole_ext.ops.convolution import convolve
from recbole_ext.ops.graph import ITEMS, Graphs
from recbole_ext.ops.losses import bpr
from recbole_ext.ops.rows import inner_products

Sides = tuple[Tensor, Tensor]
"""Users, and items."""


class MB_HGCN(Hierarchy):
    """Users attend over their behaviors' embeddings, and items weigh theirs by degree."""

    tables_a_behavior = 9
    item_degrees: Tensor

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        self.node_dropout: float = config["node_dropout"]
        self.message_dropout = nn.Dropout(config["message_dropout"])
        self.behavior_weights = nn.Parameter(torch.ones(self.n_behaviors))

    def connect(self, matrices: list[sp.csr_array], make: MakeGraphs = Graphs) -> None:
        super().connect(matrices, make)
        degrees = self.graphs.offsets.diff()[self.graphs.sides[ITEMS]].view(-1, self.n_behaviors)
        self.register_buffer("item_degrees", degrees.float(), persistent=False)

    def encode(self, users: Tensor | None = None) -> tuple[Sides, Sides]:
        """H as [count, 1, d] and H_1 … H_K as [count, K, d], of the given users and all items."""
        dropout = self.node_dropout * self.training
        start = self.sides(self.embedding.unsqueeze(1))
        if self.union is not None:
            start = convolve(self.union, start, self.n_layers, None, dropout)
        local = convolve(self.graphs, start, self.n_layers, users, dropout)
        return (start if users is None else (start[0][users], start[1])), local

    def attention_logits(self, local: Tensor) -> Tensor:
        """δ_k = h_kᵀ U for each k, as [users, K, K]."""
        return local @ local.mT

    def aggregate_users(self, local: Tensor) -> Tensor:
        """u_k = U softmax(δ_k / √d), as [users, K, d]."""
        return (self.attention_logits(local) / local.shape[-1] ** 0.5).softmax(-1) @ local

    def aggregate_items(self, local: Tensor) -> Tensor:
        """v = Σ γ_k h_k with γ_k ∝ w_k n_k, as [items, 1, d]. Without edges, v is 0."""
        shares = self.item_degrees * self.behavior_weights
        total = shares.sum(1, keepdim=True)
        return ((shares / total.where(total != 0, 1)).unsqueeze(2) * local).sum(1, keepdim=True)

    def task_vectors(self, users: Tensor | None = None) -> Sides:
        """For each behavior's task: users as [count, K, d], items as [count, K or 1, d]."""
        (h_users, h_items), (local_users, local_items) = self.encode(users)
        user_vectors = self.aggregate_users(local_users) + h_users
        return user_vectors, self.aggregate_items(local_items) + h_items

    def vectors(self) -> Sides:
        users, items = self.task_vectors()
        return users[:, -1].contiguous(), items[:, -1].contiguous()

    def loss(self, batch: Interaction) -> Tensor:
        """Σ_k BPR(u_k · v) plus L2."""
        users, items = map(self.message_dropout, self.task_vectors(batch[self.USER_ID]))
        rows = batch[CANDIDATES] if items.shape[1] == 1 else self.rows(batch[CANDIDATES])
        scores = inner_products(users.flatten(0, 1), items.flatten(0, 1), rows.flatten(0, 1))
        triples, present = self.triples(batch)
        return bpr(scores.unflatten(0, present.shape), present) + self.penalty(triples, present)
