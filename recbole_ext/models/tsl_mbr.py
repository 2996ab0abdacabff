"""TSL-MBR: two-stage learning for multi-behavior recommendation.

Equation numbers are the paper's, and docs/models/tsl_mbr.md states the equations.
"""

from typing import Any

import torch
import torch.nn.functional as F
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from recbole_ext.data.known import KnownEvents
from recbole_ext.data.loaders import whole_size
from recbole_ext.errors import InputError
from recbole_ext.models.base import Step
from recbole_ext.models.graph_base import Hierarchy
from recbole_ext.ops.graph import Graphs
from recbole_ext.ops.losses import bpr
from recbole_ext.ops.rows import add_normalized, distinct, inner_products, select, triple_scores


class Fusion(nn.Module):
    """Stage 2 for users or for items (eq. 5 to 7): [..., K·d] → [..., width]."""

    def __init__(self, n_behaviors: int, size: int, width: int) -> None:
        super().__init__()
        self.filters = nn.ModuleList(nn.Linear(size, size) for _ in range(n_behaviors - 1))
        self.merge = nn.Linear(n_behaviors * size, width)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_normal_(layer.weight)
                nn.init.zeros_(layer.bias)

    def affine(self) -> tuple[Tensor, Tensor]:
        """The filters and the merge are both linear, so together they are one weight and bias."""
        *auxiliary, target = self.merge.weight.chunk(len(self.filters) + 1, dim=1)
        pairs: list[tuple[Tensor, Any]] = list(zip(auxiliary, self.filters, strict=True))
        weight = torch.cat([*(block @ layer.weight for block, layer in pairs), target], dim=1)
        return weight, sum((block @ layer.bias for block, layer in pairs), self.merge.bias)

    def forward(self, local: Tensor) -> Tensor:
        return F.linear(local, *self.affine())


class TSL_MBR(Hierarchy):
    """Learns preferences on the behavior graphs, and then how behaviors lead to the target."""

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        # E (eq. 1): [N, d], or [N·K, d] with a table for each behavior.
        n_tables = len(dataset.behaviors) if config["local_input"] == "separate" else 1
        super().__init__(config, dataset, n_tables)
        fusion = config["fusion"]
        self.schedule: str = config["schedule"]
        if self.schedule == "target_only" and fusion == "target":
            raise InputError("schedule=target_only trains by stage 2, which fusion=target removes.")

        size = config["embedding_size"]
        width = size * self.n_behaviors if fusion == "wide" else size
        self.is_fused = fusion != "target"
        if self.is_fused:
            self.user_fusion = Fusion(self.n_behaviors, size, width)
            self.item_fusion = Fusion(self.n_behaviors, size, width)

    def convolve(self, graphs: Graphs, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """x + norm(mean of Â x … Â^L x) on each graph (eq. 3 and 4), or only its `rows`."""
        layers = x
        for _ in range(self.n_layers - 1):  # Horner's rule. The norm cancels the mean's 1/L.
            layers = graphs.take(x) + graphs(layers)
        return add_normalized(graphs.take(x, rows), graphs(layers, rows))

    def global_level(self) -> Tensor:
        """H, from which the behaviors' graphs start."""
        return self.embedding if self.union is None else self.convolve(self.union, self.embedding)

    def local_level(self, start: Tensor, nodes: Tensor | None = None) -> Tensor:
        """[H_1 ‖ … ‖ H_K] of all nodes or of the given ones, as [nodes, K·d]."""
        rows = None if nodes is None else self.rows(nodes.view(-1, 1, 1)).flatten()
        return self.convolve(self.graphs, start, rows).view(-1, self.n_behaviors * start.shape[1])

    def vectors(self) -> tuple[Tensor, Tensor]:
        users, items = self.sides(self.local_level(self.global_level()))
        if self.is_fused:
            return self.user_fusion(users), self.item_fusion(items)
        size = self.embedding.shape[1]
        return users[:, -size:], items[:, -size:]

    def preference_loss(self, batch: Interaction) -> Tensor:
        """L1 (eq. 10 and 11), on the batch's rows alone."""
        start = self.cache.pop("H") if "H" in self.cache else self.global_level()
        nodes, present = self.triples(batch)
        rows, places = distinct(self.rows(nodes).flatten(0, 1), self.graphs.n_rows)
        scores = triple_scores(self.convolve(self.graphs, start, rows), places)
        embedded = nodes if len(self.embedding) == self.n_nodes else self.rows(nodes)
        return bpr(scores.unflatten(0, present.shape), present) + self.penalty(embedded, present)

    def fusion_loss(self, batch: Interaction) -> Tensor:
        """L2 (eq. 12), on the target's triples."""
        start = self.global_level()
        if self.schedule == "frozen":  # This step leaves E alone, so H also serves the next L1.
            self.cache["H"], start = start, start.detach()
        nodes, present = (tensor[:, -1] for tensor in self.triples(batch))
        nodes, places = distinct(nodes, self.n_nodes)
        local = self.local_level(start, nodes)

        # O_u · (W x_i + b) = (Wᵀ O_u) · x_i + O_u · b, and BPR cancels the last term.
        weight, bias = self.user_fusion.affine()
        back = self.item_fusion.affine()[0].T
        queries = F.linear(select(local, places[:, 0]), back @ weight, back @ bias)
        scores = inner_products(queries, local, places[:, 1:])

        penalty = parameters_to_vector(self._stage_2_weights()).square().sum() / whole_size(batch)
        return bpr(scores, present) + self.reg_weight * penalty

    def steps(self) -> list[Step]:
        first = Step(self.preference_loss, [self.embedding])
        if not self.is_fused:
            return [first]
        stage_2, both = self._stage_2_weights(), list(self.parameters())
        return {
            "frozen": [first, Step(self.fusion_loss, stage_2)],
            "unfrozen": [first, Step(self.fusion_loss, both)],
            "joint": [
                Step(lambda batch: self.preference_loss(batch) + self.fusion_loss(batch), both)
            ],
            "target_only": [Step(self.fusion_loss, both)],
        }[self.schedule]

    def _stage_2_weights(self) -> list[nn.Parameter]:
        return [*self.user_fusion.parameters(), *self.item_fusion.parameters()]
