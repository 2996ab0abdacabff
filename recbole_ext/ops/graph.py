"""The propagation operator that all graph models share."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recbole_ext.ops.rows import select
from recbole_ext.ops.sparse import symmetric, weighted_sums

USERS, ITEMS = 0, 1
"""The two sides of a graph."""
_CACHED_ROWS = 1 << 14
"""Of a table, as many as stay in a CPU's cache."""
_FEWEST_BLOCKS = 8
_SHORTEST_BAG = 16


class Graphs(nn.Module):
    """Â_k = D^-1/2 A D^-1/2 for K bipartite graphs on the same N nodes, without self loops.

    Nodes are numbered users first, then items. Row n·K + k of a result is node n in graph k, so
    one product serves all the graphs, and threads share a dense graph's work with a sparse one's.
    Memory is 24 bytes an edge.

    The products are `embedding_bag`, which is a CSR product, vectorized and threaded.
    """

    offsets: Tensor
    scale: Tensor

    def __init__(self, interactions: Sequence[sp.csr_array]) -> None:
        """Each matrix is users × items. Where its entries are matters, not their values."""
        super().__init__()
        self._matrix = interleave([_adjacency(matrix) for matrix in interactions])
        self._measure(self._matrix.indptr, interactions)
        scale, degrees = self.scale.squeeze(1).numpy(), np.diff(self._matrix.indptr)
        self._matrix.data = np.repeat(scale, degrees) * scale[self._matrix.indices]
        self.bags: Any = nn.ModuleList(nn.ModuleList(self._bags(side)) for side in (USERS, ITEMS))

    def _bags(self, side: int) -> Iterator["_Bags"]:
        """A large table of senders is read a block at a time, if each block still has work."""
        own, others = self.sides[side], self.sides[1 - side]
        mean_degree = self._matrix.nnz // 2 // (own.stop - own.start)
        count = min((others.stop - others.start) // _CACHED_ROWS, mean_degree // _SHORTEST_BAG)
        if count < _FEWEST_BLOCKS:
            part = self._matrix[own]
            yield _Bags(part.indices - others.start, part.indptr[:-1])
            return
        for start, stop in pairwise(np.linspace(others.start, others.stop, count + 1).astype(int)):
            part = self._matrix[start:stop].tocsc()
            yield _Bags(part.indices + int(start - others.start), part.indptr[own])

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
        is_item = rows >= self.sides[ITEMS].start
        n_edges = (self.offsets[rows + 1] - self.offsets[rows])[is_item].sum()
        if len(self.bags[ITEMS]) == 1 or n_edges < self._matrix.nnz / 8:
            return self._sliced(x, rows)
        # A large batch's items have most of the edges, so slicing theirs would save nothing.
        copies = self.n_rows // len(x)
        users = x[: self.sides[USERS].stop // copies].unflatten(0, (-1, self.n_graphs // copies))
        items = select(
            self.spread(ITEMS, users).flatten(0, 1), rows[is_item] - self.sides[ITEMS].start
        )
        both = torch.cat([self._sliced(x, rows[~is_item]), items])
        return select(both, is_item.argsort(stable=True).argsort())

    def _sliced(self, x: Tensor, rows: Tensor) -> Tensor:
        part = self._matrix[rows.numpy()]
        entries = part.data, part.indices // (self.n_rows // len(x)), part.indptr
        return weighted_sums(sp.csr_array(entries, (len(rows), len(x))), x)

    def spread(self, side: int, others: Tensor) -> Tensor:
        """One side of Â_k x from the other side of x: [other side, K or 1, d] → [side, K, d]."""
        scales = self.side_scales()
        return _Heard.apply(others * scales[1 - side], self, side) * scales[side]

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
        table, (first, *others) = sent.detach().flatten(0, 1), self.bags[side]
        sums = first(table)
        for bags in others:
            sums += bags(table)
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


class _Bags(nn.Module):
    """Sums some of each row's neighbours, which are counted from the other side's first row."""

    neighbours: Tensor
    offsets: Tensor

    def __init__(self, neighbours: np.ndarray, offsets: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("neighbours", torch.from_numpy(neighbours), persistent=False)
        self.register_buffer("offsets", torch.tensor(offsets).to(self.neighbours), persistent=False)

    def forward(self, table: Tensor) -> Tensor:
        return F.embedding_bag(self.neighbours, table, self.offsets, mode="sum")


class _Heard(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sent: Tensor, graphs: Graphs, side: int) -> Tensor:
        ctx.graphs, ctx.side = graphs, side
        return graphs.hear(side, sent)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.graphs.hear(1 - ctx.side, grad.contiguous()), None, None


def _adjacency(interactions: sp.csr_array) -> sp.csr_array:
    n_users, n_items = interactions.shape
    blocks = [
        [sp.csr_array((n_users, n_users), dtype=bool), interactions],
        [interactions.T.tocsr(), sp.csr_array((n_items, n_items), dtype=bool)],
    ]
    return sp.block_array(blocks, format="csr")


def interleave(matrices: list[sp.csr_array]) -> sp.csr_array:
    """One matrix, whose entry (m·K + k, n·K + k) is entry (m, n) of matrix k."""
    count, (height, width) = len(matrices), matrices[0].shape
    spread = [
        sp.csr_array((m.data, m.indices * count + k, m.indptr), (height, count * width))
        for k, m in enumerate(matrices)
    ]
    return sp.vstack(spread, format="csr")[np.arange(count * height).reshape(count, -1).T.ravel()]
