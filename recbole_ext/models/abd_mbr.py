"""ABD-MBR: multi-behavior recommendation with auxiliary behaviors denoised.

The encoder, the items' aggregation and the loss are MB-HGCN's. docs/models/abd_mbr.md states the
equations.
"""

from logging import getLogger
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from torch import Tensor

from recbole_ext.data.known import KnownEvents
from recbole_ext.models.base import Phase
from recbole_ext.models.mb_hgcn import MB_HGCN, Sides
from recbole_ext.ops.editing import best_missing_edges, worst_edges
from recbole_ext.ops.graph import Graphs


class ABD_MBR(MB_HGCN):
    """Pre-trains, edits each behavior's graph by the scores so far, and trains again."""

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        self.aggregation: str = config["aggregation"]
        self.pretraining: str = config["pretraining"]
        self.editing: str = config["editing"]
        self.edit_count: int = config["edit_count"]
        self.active_threshold: int = config["active_threshold"]
        self.behaviors, self.observed = dataset.behaviors, dataset.training_matrices()
        self.edits = torch.zeros((3, 0), dtype=torch.long)
        """The behavior, user and item of each edge in which the graphs differ from the data."""

    def attention_logits(self, local: Tensor) -> Tensor:
        """δ'_k for each k, as [users, K, K]."""
        logits = super().attention_logits(local)
        if self.aggregation == "adaptive":
            return logits
        auxiliary, target = logits[:, :-1], logits[:, -1:]
        if self.aggregation == "projection":
            squared_length = target.square().sum(-1, keepdim=True).clamp_min(1e-20)
            auxiliary = (auxiliary * target).sum(-1, keepdim=True) / squared_length * target
        return torch.cat([auxiliary, target + auxiliary.sum(1, keepdim=True)], dim=1)

    def task_vectors(self, users: Tensor | None = None) -> Sides:
        """As MB-HGCN's, but H is not added."""
        _, local = self.encode(users)
        if self.aggregation == "none":
            return local
        return self.aggregate_users(local[0]), self.aggregate_items(local[1])

    def phases(self) -> list[Phase]:
        if self.pretraining == "none":
            return [Phase()]
        return [Phase("pretrain_"), Phase(prepare=self.edit_graphs)]

    @torch.no_grad()
    def edit_graphs(self) -> None:
        """Active users lose their k worst edges in a behavior, and the others gain k."""
        users, items = self.eval().task_vectors()
        items = items.expand(-1, self.n_behaviors, -1)
        edits = []
        for k, edges in enumerate(self.observed):
            counts = np.diff(edges.indptr)
            active = counts > self.active_threshold
            losing = np.flatnonzero(active & (self.editing == "both"))
            gaining = np.flatnonzero(~active & (counts > 0) & (self.editing != "none"))
            for choose, chosen in (worst_edges, losing), (best_missing_edges, gaining):
                pairs = choose(edges, chosen, users[:, k], items[:, k], self.edit_count)
                edits.append(np.insert(pairs, 0, k, axis=0))
        self.set_extra_state(torch.from_numpy(np.concatenate(edits, axis=1)))
        for name, counts in self.report()["edits"].items():
            getLogger().info("Edited %s: %d edges added, %d removed.", name, *counts.values())

        if self.pretraining == "discard":
            self.reset_embedding()
            self.behavior_weights.fill_(1)

    def report(self) -> dict[str, Any]:
        changes = zip(self.behaviors, self.observed, self._changes(), strict=True)
        return {
            "edits": {
                name: {"added": (change > edges).nnz, "removed": change.multiply(edges).nnz}
                for name, edges, change in changes
            }
        }

    def get_extra_state(self) -> Tensor:
        """The edits belong to the `state_dict`: the weights mean nothing on other graphs."""
        return self.edits

    def set_extra_state(self, state: Tensor) -> None:
        if not torch.equal(self.edits, state.cpu()):
            self.edits = state.cpu()
            edited = [a != b for a, b in zip(self.observed, self._changes(), strict=True)]
            self.graphs = Graphs(edited).to(self.embedding.device)
            self.cache.clear()

    def _changes(self) -> list[sp.csr_array]:
        behaviors, *pairs = self.edits.numpy().astype(np.int32)
        shape = self.n_users, self.n_items
        return [sp.csr_array((behaviors == k, pairs), shape) > 0 for k in range(self.n_behaviors)]
