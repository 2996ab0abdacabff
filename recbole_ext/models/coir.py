"""COIR: ranking from the co-occurrence of items, by their users and their tags.

docs/models/coir.md states the equations. Nodes are numbered users first, then items.
"""

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_ext.data.known import KnownEvents
from recbole_ext.data.sizes import Sizes
from recbole_ext.data.walks import CONFIDENCE, DRAWN, IS_INDIRECT, ITEM_WALKS, WALKS, shared_tags
from recbole_ext.memory import Needs
from recbole_ext.models.base import EmbeddingRecommender, Step
from recbole_ext.ops.losses import squared_norm
from recbole_ext.ops.rows import distinct, normalized, select, triple_scores
from recbole_ext.ops.softmax import cross_entropy
from recbole_ext.ops.sparse import idf_weighted, unit_rows, weighted_sums


class COIR(EmbeddingRecommender):
    """Ranks nearer nodes above farther ones, and draws items that share a tag or a user close."""

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        self.alpha: float = config["alpha"]
        self.reg_weight: float = config["reg_weight"]
        self.has_softmax = config["sampled_negatives"] is not None
        self.temperature: float = config["temperature"]
        size, self.n_nodes = config["embedding_size"], self.n_users + self.n_items
        self.embedding = nn.Parameter(0.01 * torch.randn(self.n_nodes, size))

        self.tags = None
        if config["tag_pooling"] and (tags := shared_tags(dataset.item_tags())).nnz:
            no_tags = sp.csr_array((self.n_users, tags.shape[1]), dtype=np.float32)
            self.tags = sp.vstack([no_tags, idf_weighted(tags)], format="csr")
            self.tag_embedding = nn.Parameter(0.01 * torch.randn(tags.shape[1], size))

    @classmethod
    def needs(cls, config: Config, sizes: Sizes) -> Needs:
        """E, its gradients and Adam's moments; and the rows that a batch's walks reach."""
        row, nodes = 4 * config["embedding_size"], sizes.users + sizes.items
        reached = 1 + config["max_order"] + config["train_neg_sample_args"]["sample_num"]
        walks = min(config["train_batch_size"], nodes * config["n_walks"])
        return {"embedding_size": 6 * row * nodes, "train_batch_size": 2 * row * walks * reached}

    def node_vectors(self, nodes: Tensor) -> Tensor:
        """θ or φ. For a softmax they have the length at which a product is cosine / temperature."""
        vectors = select(self.embedding, nodes)
        if self.tags is not None:
            vectors = vectors + weighted_sums(self.tags[nodes.cpu().numpy()], self.tag_embedding)
        if not self.has_softmax:
            return vectors
        return normalized(vectors, self.temperature**-0.5)

    def vectors(self) -> tuple[Tensor, Tensor]:
        vectors = self.node_vectors(torch.arange(self.n_nodes))
        return vectors[: self.n_users], vectors[self.n_users :]

    def fold_in(self, histories: list[sp.csr_array]) -> Tensor:
        """The mean of the vectors of a user's items."""
        shares = unit_rows(histories[-1] > 0).power(2)
        return weighted_sums(shares, self.current_vectors()[1])

    def ranking_loss(self, scores: Tensor, is_indirect: Tensor) -> Tensor:
        """L_UI: order k above each higher order and each negative, by BPR / k."""
        n_orders = is_indirect.shape[1]
        losses = F.softplus(scores.unsqueeze(1) - scores[:, :n_orders].unsqueeze(2)).triu(1)
        can_be_lower = F.pad(is_indirect, (0, scores.shape[1] - n_orders), value=True)
        orders = torch.arange(1, n_orders + 1, device=scores.device)
        return ((losses * can_be_lower.unsqueeze(1)).sum(2) / orders).sum()

    def item_loss(self, scores: Tensor, confidence: Tensor) -> Tensor:
        """L_I: a skip-gram loss for each item that a walk reached."""
        reached, negatives = scores.tensor_split([confidence.shape[1]], dim=1)
        pushes = F.softplus(negatives).sum(1, keepdim=True)
        return (confidence * F.softplus(-reached) + (confidence > 0) * pushes).sum()

    def loss(self, batch: Interaction) -> Tensor:
        walks = torch.cat([batch[WALKS], batch[ITEM_WALKS]])
        nodes, places = distinct(torch.cat([walks.flatten(), batch[DRAWN]]), self.n_nodes)
        table = self.node_vectors(nodes)
        places, candidates = places[: walks.numel()].view_as(walks), places[walks.numel() :]

        ranked, linked = triple_scores(table, places).tensor_split([len(batch[WALKS])])
        total = self.ranking_loss(ranked, batch[IS_INDIRECT].to(table.device))
        total = total + self.alpha * self.item_loss(linked, batch[CONFIDENCE].to(table.device))
        if self.has_softmax:
            total = total + self.softmax_loss(table, places[walks[:, 0] < self.n_users], candidates)
        penalty = squared_norm(self.embedding, walks, torch.ones_like(walks[:, 0]))
        return total / max(len(walks), 1) + self.reg_weight * penalty

    def softmax_loss(self, table: Tensor, walks: Tensor, candidates: Tensor) -> Tensor:
        """Each user's own item against the others' and the drawn ones, all as rows of `table`."""
        if not len(walks):
            return table.new_zeros(())
        items, places = distinct(torch.cat([walks[:, 1], candidates]), len(table))
        users, vectors = select(table, walks[:, 0]), select(table, items)
        return len(walks) * cross_entropy(users, vectors, places[: len(walks)])

    def steps(self) -> list[Step]:
        return [Step(self.loss, list(self.parameters()))]
