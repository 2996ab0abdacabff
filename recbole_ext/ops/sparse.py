"""Sparse matrices, and their products with dense ones."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

Product = Callable[[Tensor], Tensor]


def union(interactions: Sequence[sp.csr_array]) -> sp.csr_array:
    """The entries that any of the matrices has."""
    return sum(interactions[1:], interactions[0])


def unit_rows(matrix: sp.csr_array) -> sp.csr_array:
    """Each row that has entries, scaled to length 1."""
    matrix = matrix.astype(np.float32)
    lengths = np.sqrt(matrix.power(2).sum(1))
    matrix.data /= lengths.repeat(np.diff(matrix.indptr))
    return matrix


def idf_weighted(tags: sp.csr_array) -> sp.csr_array:
    """Items × tags as unit rows, where a tag on n of N items weighs ln((N + 1) / n)."""
    weights = np.log((tags.shape[0] + 1) / tags.sum(0)[tags.indices])
    return unit_rows(sp.csr_array((weights, tags.indices, tags.indptr), tags.shape))


def weighted_sums(matrix: sp.csr_array, x: Tensor) -> Tensor:
    """`matrix @ x`, at the cost of the matrix's entries."""
    return _WeightedSums.apply(x, matrix)


def symmetric(product: Product, x: Tensor) -> Tensor:
    """`product(x)` for a symmetric matrix, whose gradient is the same product."""
    return _Symmetric.apply(x, product)


def symmetric_product(matrix: Tensor) -> Product:
    """`torch.sparse.mm` for a symmetric COO `matrix` on the CPU."""
    matrix = matrix.coalesce()
    rows, columns = matrix.indices().int().numpy()
    stored = sp.csr_array((matrix.values().numpy(), (rows, columns)), shape=matrix.shape)
    return partial(symmetric, partial(weighted_sums, stored))


class _WeightedSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: sp.csr_array) -> Tensor:
        ctx.matrix = matrix
        arrays = matrix.indptr, matrix.indices, matrix.data
        offsets, columns, weights = (torch.from_numpy(array).to(x.device) for array in arrays)
        return F.embedding_bag(
            columns,
            x.detach().contiguous(),
            offsets,
            mode="sum",
            per_sample_weights=weights.to(x.dtype),
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return weighted_sums(ctx.matrix.T.tocsr(), grad), None


class _Symmetric(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, product: Product) -> Tensor:
        ctx.product = product
        return product(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return symmetric(ctx.product, grad), None
