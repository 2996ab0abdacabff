"""What the multi-behavior graph networks share.

There are K behaviors, of which the last is the target, and N nodes. Nodes and rows are numbered as
in `Graphs`.
"""

import copy
from collections.abc import Callable

import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_ext.data.known import KnownEvents
from recbole_ext.data.loaders import CANDIDATES
from recbole_ext.data.sizes import EVENTS, GRAPH_BYTES_AN_EVENT, Sizes
from recbole_ext.errors import InputError
from recbole_ext.memory import Needs
from recbole_ext.models.base import EmbeddingRecommender, Step
from recbole_ext.ops.graph import Graphs
from recbole_ext.ops.losses import squared_norm
from recbole_ext.ops.newcomers import Newcomers, recording
from recbole_ext.ops.sparse import union

MakeGraphs = Callable[[list[sp.csr_array]], Graphs]


class GraphRecommender(EmbeddingRecommender):
    """A table E of node embeddings, trained on a positive and its negatives for each behavior."""

    tables_a_behavior = 5
    """How many tensors of E's size a step holds at its peak, as measured."""

    def __init__(self, config: Config, dataset: KnownEvents, n_tables: int = 1) -> None:
        super().__init__(config, dataset)
        self.n_behaviors = len(dataset.behaviors)
        self.n_nodes = self.n_users + self.n_items
        self.reg_weight: float = config["reg_weight"]
        self.embedding = nn.Parameter(
            torch.empty(self.n_nodes * n_tables, config["embedding_size"])
        )
        self.reset_embedding()

    @classmethod
    def needs(cls, config: Config, sizes: Sizes) -> Needs:
        row = 4 * config["embedding_size"]
        tables = 4 + cls.tables_a_behavior * sizes.behaviors  # 4: E, its gradient and Adam's.
        triples = min(config["train_batch_size"], sizes.users) * sizes.behaviors
        negatives = config["train_neg_sample_args"]["sample_num"]
        return {
            EVENTS: GRAPH_BYTES_AN_EVENT * sizes.events,
            "embedding_size": row * tables * (sizes.users + sizes.items),
            "train_batch_size": row * triples * (2 + negatives),
        }

    def connect(self, matrices: list[sp.csr_array], make: MakeGraphs = Graphs) -> None:
        """Build the model's graphs from each behavior's users × items."""
        raise NotImplementedError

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

    @torch.no_grad()
    def fold_in(self, histories: list[sp.csr_array]) -> Tensor:
        """The model's own equations, on a twin whose only nodes are the new users.

        They start from the trained users' mean embedding, and in each propagation they hear from
        their items what a trained user would.
        """
        messages, mean = self.cached("messages", self._messages)

        twin = copy.copy(self)
        for part in "_parameters", "_buffers", "_modules":
            setattr(twin, part, dict(getattr(self, part)))
        twin.n_users, twin.n_items = histories[0].shape[0], 0
        twin.embedding = nn.Parameter(mean.repeat(twin.n_users).view(-1, self.embedding.shape[1]))
        replay = iter(messages)
        twin.connect(
            [rows > 0 for rows in histories], lambda m: Newcomers(m, replay).to(mean.device)
        )
        return twin.vectors()[0]

    def _messages(self) -> tuple[list[Tensor], Tensor]:
        with recording(self) as messages:
            self.vectors()
        return messages, self.embedding.view(self.n_nodes, -1)[1 : self.n_users].mean(0)


class Hierarchy(GraphRecommender):
    """Convolves on the union of the behaviors' graphs, and then on each of them."""

    def __init__(self, config: Config, dataset: KnownEvents, n_tables: int = 1) -> None:
        super().__init__(config, dataset, n_tables)
        self.n_layers: int = config["n_layers"]
        self.has_global_level = config["local_input"] == "global"
        self.connect(dataset.training_matrices())

    def connect(self, matrices: list[sp.csr_array], make: MakeGraphs = Graphs) -> None:
        self.graphs = make(matrices)
        self.union = make([union(matrices)]) if self.has_global_level else None


class Cascade(GraphRecommender):
    """Convolves on one behavior's graph after another, in funnel order."""

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        depths: list[int] = config["n_layers"]
        if len(depths) not in (1, self.n_behaviors):
            raise InputError(
                f"n_layers can't be {depths}: it takes one number, "
                f"or one for each of {', '.join(dataset.behaviors)}."
            )
        self.depths = depths * (self.n_behaviors // len(depths))
        self.connect(dataset.training_matrices())

    def connect(self, matrices: list[sp.csr_array], make: MakeGraphs = Graphs) -> None:
        self.graphs = nn.ModuleList(make([matrix]) for matrix in matrices)
