"""The propagation operator that all graph models share."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recbole_ext.ops.rows import select
from recbole_ext.ops.sparse import symmetric, weighted_sums

USERS, ITEMS = 0, 1
"""The two sides of a graph."""


class Graphs(nn.Module):
    """Â_k = D^-1/2 A D^-1/2 for K bipartite graphs on the same N nodes, without self loops.

    Nodes are numbered users first, then items. Row n·K + k of a result is node n in graph k, so
    one product serves all the graphs, and threads share a dense graph's work with a sparse one's.
    Memory is 24 bytes an edge.

    The products are `embedding_bag`, which is a CSR product, vectorized and threaded.
    """

    offsets: Tensor
    neighbours: Tensor
    """Each row's, counted from the other side's first row."""
    scale: Tensor

    def __init__(self, interactions: Sequence[sp.csr_array]) -> None:
        """Each matrix is users × items. Where its entries are matters, not their values."""
        super().__init__()
        self._matrix = _interleave([_adjacency(matrix) for matrix in interactions])
        self._measure(self._matrix.indptr, interactions)
        scale, degrees = self.scale.squeeze(1).numpy(), np.diff(self._matrix.indptr)
        self._matrix.data = np.repeat(scale, degrees) * scale[self._matrix.indices]

        n_edges = self._matrix.nnz // 2
        self._edges = slice(0, n_edges), slice(n_edges, None)
        neighbours = torch.tensor(self._matrix.indices)
        neighbours[self._edges[USERS]] -= self.sides[ITEMS].start
        self.register_buffer("neighbours", neighbours, persistent=False)

    def _measure(self, offsets: np.ndarray, interactions: Sequence[sp.csr_array]) -> None:
        self.n_graphs, self.n_rows = len(interactions), len(offsets) - 1
        first_item = self.n_graphs * interactions[0].shape[0]
        self.sides = slice(0, first_item), slice(first_item, self.n_rows)
        scale = np.maximum(np.diff(offsets), 1).astype(np.float32) ** -0.5
        # The graphs come from the data, so checkpoints leave them out.
        self.register_buffer("offsets", torch.from_numpy(offsets), persistent=False)
        self.register_buffer("scale", torch.from_numpy(scale).unsqueeze(1), persistent=False)

    def forward(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """Â_k x for every k, as [N·K, d]; or only the given `rows` of that.

        `x` is [N, d], or [N·K, d] to give each graph an input of its own.
        """
        if rows is None:
            return symmetric(self._all_rows, self.take(x))
        if not x.is_cpu:  # A GPU makes the whole product sooner than the host slices it.
            return select(self(x), rows)
        part = self._matrix[rows.numpy()]
        columns = part.indices // (self.n_rows // len(x))
        return weighted_sums(
            sp.csr_array((part.data, columns, part.indptr), (len(rows), len(x))), x
        )

    def take(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """`x` itself in the shape of `forward`'s result, for a residual connection."""
        copies = self.n_rows // len(x)
        if rows is not None:
            return select(x, rows // copies)
        return x if copies == 1 else x.repeat_interleave(copies, dim=0)

    def hear(self, side: int, sent: Tensor) -> Tensor:
        """The sum of what each node's neighbours sent: [other side, K, d] → [side, K, d].

        Each side is a call of its own, because threads get equal numbers of rows, and an item's
        row may be far longer than a user's.
        """
        edges = self._edges[side]
        offsets = self.offsets[self.sides[side]] - edges.start
        table = sent.detach().flatten(0, 1)
        sums = F.embedding_bag(self.neighbours[edges], table, offsets, mode="sum")
        return sums.unflatten(0, (-1, self.n_graphs))

    def side_scales(self) -> list[Tensor]:
        """D^-1/2 of the users and of the items, each as [count, K, 1]."""
        return [self.scale[rows].view(-1, self.n_graphs, 1) for rows in self.sides]

    def edges_of(self, users: Tensor) -> sp.csr_array:
        """The unweighted matrix by which those users hear, as [users·K, items·K]."""
        rows = users.numpy()[:, None] * self.n_graphs + np.arange(self.n_graphs)
        part, first_item = self._matrix[rows.ravel()], self.sides[ITEMS].start
        entries = np.ones_like(part.data), part.indices - first_item, part.indptr
        return sp.csr_array(entries, (rows.size, self.n_rows - first_item))

    def _all_rows(self, x: Tensor) -> Tensor:
        # Scaling the nodes twice is a fifth quicker than weighting every edge.
        scaled, result = x * self.scale, torch.empty_like(x)
        for side, rows in enumerate(self.sides):
            sums = self.hear(side, scaled[self.sides[1 - side]].unflatten(0, (-1, self.n_graphs)))
            torch.mul(sums.flatten(0, 1), self.scale[rows], out=result[rows])
        return result


class Newcomers(Graphs):
    """New users as the only nodes. They hear from their items, and tell them nothing."""

    def __init__(self, interactions: Sequence[sp.csr_array], messages: Iterator[Tensor]) -> None:
        """Each propagation takes the next of `messages`, which `recording` gave."""
        nn.Module.__init__(self)
        self._matrix, self._messages = _interleave(list(interactions)), messages
        self._measure(self._matrix.indptr, interactions)

    def hear(self, side: int, sent: Tensor) -> Tensor:
        if side == ITEMS:
            return sent[:0]
        sums = weighted_sums(self._matrix, next(self._messages).flatten(0, 1))
        return sums.unflatten(0, (-1, self.n_graphs))


@contextmanager
def recording(model: nn.Module) -> Iterator[list[Tensor]]:
    """What the items send in each of the model's propagations."""
    messages = []

    def hear(graphs: Graphs, side: int, sent: Tensor) -> Tensor:
        if side == USERS:
            messages.append(sent.clone())
        return Graphs.hear(graphs, side, sent)

    with ExitStack() as patches:
        for module in model.modules():
            if isinstance(module, Graphs):
                patches.enter_context(patch.object(module, "hear", partial(hear, module)))
        yield messages


def _adjacency(interactions: sp.csr_array) -> sp.csr_array:
    n_users, n_items = interactions.shape
    blocks = [
        [sp.csr_array((n_users, n_users), dtype=bool), interactions],
        [interactions.T.tocsr(), sp.csr_array((n_items, n_items), dtype=bool)],
    ]
    return sp.block_array(blocks, format="csr")


def _interleave(matrices: list[sp.csr_array]) -> sp.csr_array:
    """One matrix, whose entry (m·K + k, n·K + k) is entry (m, n) of matrix k."""
    count, (height, width) = len(matrices), matrices[0].shape
    spread = [
        sp.csr_array((m.data, m.indices * count + k, m.indptr), (height, count * width))
        for k, m in enumerate(matrices)
    ]
    return sp.vstack(spread, format="csr")[np.arange(count * height).reshape(count, -1).T.ravel()]
