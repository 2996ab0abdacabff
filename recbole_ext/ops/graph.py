"""The propagation operator that all graph models share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

Product = Callable[[Tensor], Tensor]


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
            return _Symmetric.apply(self.take(x), self._all_rows)
        if not x.is_cpu:  # On a GPU, the whole product is cheaper than a trip to the host.
            return self(x).index_select(0, rows)
        part = self._matrix[rows.numpy()]
        columns = part.indices // (self.n_rows // len(x))
        return _SomeRows.apply(
            x, sp.csr_array((part.data, columns, part.indptr), (len(rows), len(x)))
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


def symmetric_product(matrix: Tensor) -> Product:
    """`torch.sparse.mm` for a symmetric COO `matrix` on the CPU."""
    matrix = matrix.coalesce()
    rows, columns = matrix.indices().int().numpy()
    stored = sp.csr_array((matrix.values().numpy(), (rows, columns)), shape=matrix.shape)
    return partial(_symmetric_sums, stored)


def union(interactions: Sequence[sp.csr_array]) -> sp.csr_array:
    """The edges that any of the matrices has."""
    return sum(interactions[1:], interactions[0])


def _adjacency(interactions: sp.csr_array) -> sp.csr_array:
    n_users, n_items = interactions.shape
    blocks = [
        [sp.csr_array((n_users, n_users), dtype=bool), interactions],
        [interactions.T.tocsr(), sp.csr_array((n_items, n_items), dtype=bool)],
    ]
    return sp.block_array(blocks, format="csr")


def _interleave(matrices: list[sp.csr_array]) -> sp.csr_array:
    """One square matrix, whose entry (m·K + k, n·K + k) is entry (m, n) of matrix k."""
    count, size = len(matrices), len(matrices) * matrices[0].shape[0]
    spread = [
        sp.csr_array((m.data, m.indices * count + k, m.indptr), (m.shape[0], size))
        for k, m in enumerate(matrices)
    ]
    return sp.vstack(spread, format="csr")[np.arange(size).reshape(count, -1).T.ravel()]


def _symmetric_sums(matrix: sp.csr_array, x: Tensor) -> Tensor:
    return _Symmetric.apply(x, partial(_weighted_sums, matrix))


def _weighted_sums(matrix: sp.csr_array, x: Tensor) -> Tensor:
    offsets, columns, weights = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    return F.embedding_bag(
        columns,
        x.detach().contiguous(),
        offsets,
        mode="sum",
        per_sample_weights=weights.to(x.dtype),
        include_last_offset=True,
    )


class _Symmetric(torch.autograd.Function):
    """A symmetric matrix times x, so the gradient is the same product."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, product: Product) -> Tensor:
        ctx.product = product
        return product(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _Symmetric.apply(grad, ctx.product), None


class _SomeRows(torch.autograd.Function):
    """Some rows of Â times x, at the cost of those rows' edges."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: sp.csr_array) -> Tensor:
        ctx.matrix = matrix
        return _weighted_sums(matrix, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _SomeRows.apply(grad, ctx.matrix.T.tocsr()), None
