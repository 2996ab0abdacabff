"""Row-wise operations on embedding tables.

Their time goes to memory traffic, so each has a gradient that passes over the table less often
than autograd's would. Indices may be on the host, wherever the table is.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_SMALLEST_NORM = 1e-12


def distinct(indices: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """`indices.unique(return_inverse=True)` for indices below `size`, without a sort."""
    used = torch.zeros(size, dtype=torch.bool, device=indices.device)
    used[indices] = True
    return used.nonzero().squeeze(1), (used.cumsum(0) - 1)[indices]


def select(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, with a quicker gradient."""
    return table.index_select(0, rows.to(table.device))


def normalized(y: Tensor, length: float = 1.0) -> Tensor:
    """`length * F.normalize(y)`."""
    return _AddNormalized.apply(None, y, length)


def add_normalized(x: Tensor, y: Tensor) -> Tensor:
    """`x + F.normalize(y)`."""
    return _AddNormalized.apply(x, y, 1.0)


def inner_products(queries: Tensor, table: Tensor, rows: Tensor) -> Tensor:
    """Each of the [n, d] `queries` times its own [n, m] `rows` of `table`, as [n, m]."""
    return _InnerProducts.apply(queries, table, rows.to(table.device))


def triple_scores(table: Tensor, triples: Tensor) -> Tensor:
    """The first of each [n, 1 + m] rows of `table` times the other m, as [n, m]."""
    return inner_products(select(table, triples[:, 0]), table, triples[:, 1:])


def inverse_norms(y: Tensor) -> Tensor:
    """1 / ‖y‖ over the last axis, which is kept. It is finite for a row of zeros."""
    return y.norm(dim=-1, keepdim=True).clamp_min_(_SMALLEST_NORM).reciprocal_()


def remove_along(x: Tensor, y: Tensor, inverse: Tensor) -> Tensor:
    """Take from each row of `x`, in place, its part along `y`, whose `inverse_norms` are given."""
    return x.addcmul_(y, (x * y).sum(-1, keepdim=True) * inverse.square(), value=-1)


class _AddNormalized(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor | None, y: Tensor, weight: float) -> Tensor:
        scale = inverse_norms(y)
        weighted = scale * weight
        ctx.save_for_backward(y, scale, weighted)
        return y * weighted if x is None else torch.addcmul(x, y, weighted)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
        y, scale, weighted = ctx.saved_tensors
        buffer = grad * y
        along_y = buffer.sum(1, keepdim=True) * scale.square()
        to_y = torch.addcmul(grad, y, along_y, value=-1, out=buffer).mul_(weighted)
        return grad if ctx.needs_input_grad[0] else None, to_y, None


class _InnerProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, table: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(queries, table, rows)
        return F.embedding(rows, table).mul_(queries.unsqueeze(1)).sum(2)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None]:
        queries, table, rows = (tensor.detach() for tensor in ctx.saved_tensors)
        to_queries = F.embedding_bag(rows, table, mode="sum", per_sample_weights=grad.contiguous())
        if not ctx.needs_input_grad[1]:
            return to_queries, None, None
        shares = (grad.unsqueeze(2) * queries.unsqueeze(1)).flatten(0, 1)
        return to_queries, torch.zeros_like(table).index_add_(0, rows.flatten(), shares), None
