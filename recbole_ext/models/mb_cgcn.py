"""MB-CGCN: a cascade of LightGCNs. Cheng et al., WWW 2023."""

import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_ext.data.known import KnownEvents
from recbole_ext.models.base import Phase
from recbole_ext.models.graph_base import Cascade
from recbole_ext.ops.losses import bpr
from recbole_ext.ops.rows import triple_scores


class MB_CGCN(Cascade):
    """Each behavior's LightGCN starts from a linear map of the result before it."""

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        size = config["embedding_size"]
        self.maps = nn.Parameter(0.01 * torch.randn(self.n_behaviors - 1, 2, size, size))
        """Between each behavior and the next: the users' matrix, and the items'."""
        self.n_stages = 1
        """How many behaviors the cascade covers so far. It learns from the last of them."""

    def phases(self) -> list[Phase]:
        """As the authors do, pre-train E by the first behavior's LightGCN alone."""
        return [Phase("pretrain_"), Phase(prepare=self.complete_cascade)]

    def complete_cascade(self) -> None:
        self.n_stages = self.n_behaviors
        self.cache.clear()

    def light_gcn(self, k: int, x: Tensor) -> Tensor:
        """Σ_l Â_k^l x, by Horner's rule."""
        total = x
        for _ in range(self.depths[k]):
            total = x + self.graphs[k](total)
        return total

    def cascade(self) -> Tensor:
        """Σ_k H_k, where H_1 starts from E, and H_{k+1} from H_k W_k."""
        total = h = self.light_gcn(0, self.embedding)
        for k in range(1, self.n_stages):
            h = self.light_gcn(k, torch.cat(list(map(torch.mm, self.sides(h), self.maps[k - 1]))))
            total = total + h
        return total

    def vectors(self) -> tuple[Tensor, Tensor]:
        return self.sides(self.cascade())

    def loss(self, batch: Interaction) -> Tensor:
        triples, present = (tensor[:, self.n_stages - 1] for tensor in self.triples(batch))
        return bpr(triple_scores(self.cascade(), triples), present) + self.penalty(triples, present)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.n_stages)

    def set_extra_state(self, state: Tensor) -> None:
        self.n_stages = int(state)
