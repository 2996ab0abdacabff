"""What the multi-behavior graph networks share.

There are K behaviors, of which the last is the target, and N nodes. Nodes and rows are numbered as
in `Graphs`.
"""

import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.data.loaders import CANDIDATES
from recbole_ext.errors import InputError
from recbole_ext.models.base import EmbeddingRecommender, Step
from recbole_ext.ops.losses import squared_norm


class GraphRecommender(EmbeddingRecommender):
    """A table E of node embeddings, trained on a positive and its negatives for each behavior."""

    def __init__(self, config: Config, dataset: BehaviorDataset, n_tables: int = 1) -> None:
        super().__init__(config, dataset)
        self.n_behaviors = len(dataset.behaviors)
        self.n_nodes = self.n_users + self.n_items
        self.reg_weight: float = config["reg_weight"]
        self.embedding = nn.Parameter(
            torch.empty(self.n_nodes * n_tables, config["embedding_size"])
        )
        self.reset_embedding()

    def reset_embedding(self) -> None:
        first_item = self.n_users * len(self.embedding) // self.n_nodes
        for side in self.embedding.data.tensor_split([first_item]):
            nn.init.xavier_uniform_(side)

    def loss(self, batch: Interaction) -> Tensor:
        raise NotImplementedError

    def steps(self) -> list[Step]:
        return [Step(self.loss, list(self.parameters()))]

    def triples(self, batch: Interaction) -> tuple[Tensor, Tensor]:
        """User, positive and negatives as [batch, K, 2 + negatives] nodes, and which are real."""
        items = batch[CANDIDATES]
        users = batch[self.USER_ID].view(-1, 1, 1).expand(-1, self.n_behaviors, 1)
        return torch.cat([users, items + self.n_users], dim=2), items[..., 0] > 0

    def rows(self, nodes: Tensor) -> Tensor:
        """The rows of [..., K or 1, m] nodes in each of the K graphs."""
        graphs = torch.arange(self.n_behaviors, device=nodes.device)
        return nodes * self.n_behaviors + graphs.unsqueeze(1)

    def penalty(self, rows: Tensor, present: Tensor) -> Tensor:
        """L2 on the batch's own `rows` of E."""
        return self.reg_weight * squared_norm(self.embedding, rows, present)

    def sides(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """The users' and the items' part of a tensor with an entry for each node."""
        users, items = nodes.split([self.n_users, self.n_items])
        return users, items


def layers_by_behavior(n_layers: list[int], behaviors: list[str]) -> list[int]:
    """A cascade's depth on each behavior's graph. One number stands for all."""
    if len(n_layers) not in (1, len(behaviors)):
        raise InputError(
            f"n_layers can't be {n_layers}: it takes one number, "
            f"or one for each of {', '.join(behaviors)}."
        )
    return n_layers * (len(behaviors) // len(n_layers))
