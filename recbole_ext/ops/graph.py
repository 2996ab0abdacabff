"""The propagation operator that all graph models share."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recbole_ext.ops.sparse import symmetric, unit_rows, weighted_sums


class Graphs(nn.Module):
    """Â_k = D^-1/2 A D^-1/2 for K bipartite graphs on the same N nodes, without self loops.

    Nodes are numbered users first, then items. Row n·K + k of a result is node n in graph k, so
    one product serves all the graphs, and threads share a dense graph's work with a sparse one's.
    Memory is 16 bytes an edge.

    The products are `embedding_bag`, which is a CSR product, vectorized and threaded.
    """

    offsets: Tensor
    neighbours: Tensor
    scale: Tensor

    def __init__(self, interactions: Sequence[sp.csr_array]) -> None:
        """Each matrix is users × items. Where its entries are matters, not their values."""
        super().__init__()
        self.n_graphs, self.n_nodes = len(interactions), sum(interactions[0].shape)
        self.n_rows = self.n_graphs * self.n_nodes
        self._matrix = _interleave([_adjacency(matrix) for matrix in interactions])
        degrees = np.diff(self._matrix.indptr)
        scale = np.maximum(degrees, 1).astype(np.float32) ** -0.5
        self._matrix.data = np.repeat(scale, degrees) * scale[self._matrix.indices]
        first_item, n_edges = self.n_graphs * interactions[0].shape[0], self._matrix.nnz // 2
        self.sides = [
            (slice(0, first_item), slice(0, n_edges)),
            (slice(first_item, self.n_rows), slice(n_edges, None)),
        ]
        """The rows of users and their stored edges, then the same for items."""

        # The graphs come from the data, so checkpoints leave them out.
        self.register_buffer("offsets", torch.from_numpy(self._matrix.indptr), persistent=False)
        self.register_buffer("neighbours", torch.from_numpy(self._matrix.indices), persistent=False)
        self.register_buffer("scale", torch.from_numpy(scale).unsqueeze(1), persistent=False)

    def forward(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """Â_k x for every k, as [N·K, d]; or only the given `rows` of that.

        `x` is [N, d], or [N·K, d] to give each graph an input of its own.
        """
        if rows is None:
            return symmetric(self._all_rows, self.take(x))
        if not x.is_cpu:  # On a GPU, the whole product is cheaper than a trip to the host.
            return self(x).index_select(0, rows)
        part = self._matrix[rows.numpy()]
        columns = part.indices // (self.n_rows // len(x))
        return weighted_sums(
            sp.csr_array((part.data, columns, part.indptr), (len(rows), len(x))), x
        )

    def take(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """`x` itself in the shape of `forward`'s result, for a residual connection."""
        copies = self.n_rows // len(x)
        if rows is not None:
            return x.index_select(0, rows // copies)
        return x if copies == 1 else x.repeat_interleave(copies, dim=0)

    def _all_rows(self, x: Tensor) -> Tensor:
        # Scaling the nodes twice is a fifth quicker than weighting every edge.
        scaled, result = x * self.scale, torch.empty_like(x)
        # Threads get equal numbers of rows, and an item's row may be far longer than a user's.
        for rows, edges in self.sides:
            offsets = self.offsets[rows] - edges.start
            sums = F.embedding_bag(self.neighbours[edges], scaled, offsets, mode="sum")
            torch.mul(sums, self.scale[rows], out=result[rows])
        return result


class Newcomers(Graphs):
    """New users as the only nodes. They hear from their items, and tell them nothing."""

    def __init__(self, interactions: Sequence[sp.csr_array], messages: Iterator[Tensor]) -> None:
        """Each call takes the next of `messages`, which `recording` gave."""
        nn.Module.__init__(self)
        self._matrix, self._messages = _interleave(list(map(unit_rows, interactions))), messages
        self.n_rows, self.offsets = self._matrix.shape[0], torch.from_numpy(self._matrix.indptr)

    def forward(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        return weighted_sums(self._matrix, next(self._messages))


@contextmanager
def recording(model: nn.Module) -> Iterator[list[Tensor]]:
    """What the items send in each of the model's propagations: their rows of D^-1/2 x."""
    messages = []

    def record(graphs: Any, inputs: tuple[Tensor, ...]) -> None:
        items, _ = graphs.sides[1]
        messages.append(graphs.take(inputs[0])[items] * graphs.scale[items])

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, Graphs):
                hooks.enter_context(module.register_forward_pre_hook(record))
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
