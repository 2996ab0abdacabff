"""Item-to-item models whose memory grows with the items, and not with their square."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recbole_ext.allocator import returning_memory
from recbole_ext.ops.sparse import weighted_sums
from recbole_ext.ops.threads import on_threads

_ENTRIES_AT_ONCE = 1 << 23


def nearest_items(sources: sp.csr_array, targets: sp.csr_array, k: int) -> sp.csr_array:
    """`sources.T @ targets` without its diagonal, and with each row's `k` largest entries only.

    Both are users × items, and have no negative entry.
    """
    by_item = sources.T.tocsr()
    widths = (by_item.astype(bool) @ np.diff(targets.indptr).astype(int)).clip(1, targets.shape[1])
    order, blocks = np.argsort(-widths, kind="stable"), []  # Rows of like width go together.

    def nearest(rows: np.ndarray) -> sp.csr_array:
        block = by_item[rows] @ targets
        block.data[block.indices == rows.repeat(np.diff(block.indptr))] = 0
        return _largest_of_rows(block, k)

    start = 0
    while start < len(order):
        rows = order[start : start + _ENTRIES_AT_ONCE // widths[order[start]] + 1]
        blocks += on_threads(nearest, rows)
        start += len(rows)
    return sp.vstack(blocks, format="csr")[order.argsort()]


def _largest_of_rows(matrix: sp.csr_array, k: int) -> sp.csr_array:
    counts = np.diff(matrix.indptr)
    padded = np.zeros((len(counts), max(counts.max(), k)), np.float32)
    padded[np.arange(padded.shape[1]) < counts[:, None]] = matrix.data
    values, places = (t.numpy() for t in torch.from_numpy(padded).topk(k, sorted=False))
    kept = values > 0
    columns = matrix.indices[(places + matrix.indptr[:-1, None])[kept]]
    return sp.csr_array((values[kept], columns, np.append(0, kept.sum(1).cumsum())), matrix.shape)


@returning_memory()
def principal_items(
    matrix: sp.csr_array, rank: int, n_iterations: int = 3
) -> tuple[Tensor, Tensor]:
    """The leading eigenvalues of `matrix.T @ matrix` and their [items, rank] vectors.

    It is randomized subspace iteration, from a fixed seed.
    """
    transposed, n_items = matrix.T.tocsr(), matrix.shape[1]
    image = torch.randn(n_items, min(rank, n_items), generator=torch.Generator().manual_seed(0))
    image = weighted_sums(transposed, weighted_sums(matrix, image))
    for _ in range(n_iterations):
        basis = torch.linalg.qr(image).Q.contiguous()
        image = weighted_sums(transposed, weighted_sums(matrix, basis))
    values, rotation = torch.linalg.eigh(basis.T @ image)
    return values.clamp_min(0), basis @ rotation
