"""CRGCN: a cascade of residual graph convolutions. Yan et al., ACM TOIS 42(1), 2024."""

from collections.abc import Iterator

import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_ext.models.graph_base import Cascade
from recbole_ext.ops.losses import bpr
from recbole_ext.ops.rows import add_normalized, triple_scores


class CRGCN(Cascade):
    """Each behavior refines the embeddings of the one before it, and has a loss of its own."""

    def cascade(self) -> Iterator[Tensor]:
        """H_k = H_{k-1} + norm(Â_k^L H_{k-1}) in funnel order, from H_0 = E."""
        h: Tensor = self.embedding
        for graph, depth in zip(self.graphs, self.depths, strict=True):
            propagated = h
            for _ in range(depth):
                propagated = graph(propagated)
            h = add_normalized(h, propagated)
            yield h

    def vectors(self) -> tuple[Tensor, Tensor]:
        *_, target = self.cascade()
        return self.sides(target)

    def loss(self, batch: Interaction) -> Tensor:
        triples, present = self.triples(batch)
        scores = torch.stack(list(map(triple_scores, self.cascade(), triples.unbind(1))), dim=1)
        return bpr(scores, present) + self.penalty(triples, present)
