"""Row-wise operations on embedding tables.

Their time goes to memory traffic, so each has a gradient that passes over the table less often
than autograd's would.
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


def add_normalized(x: Tensor, y: Tensor) -> Tensor:
    """`x + F.normalize(y)`."""
    return _AddNormalized.apply(x, y)


def inner_products(queries: Tensor, table: Tensor, rows: Tensor) -> Tensor:
    """Each of the [n, d] `queries` times its own [n, m] `rows` of `table`, as [n, m]."""
    return _InnerProducts.apply(queries, table, rows)


class _AddNormalized(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor) -> Tensor:
        scale = y.norm(dim=1, keepdim=True).clamp_min_(_SMALLEST_NORM).reciprocal_()
        ctx.save_for_backward(y, scale)
        return torch.addcmul(x, y, scale)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        y, scale = ctx.saved_tensors
        buffer = grad * y
        along_y = buffer.sum(1, keepdim=True) * scale.square()
        return grad, torch.addcmul(grad, y, along_y, value=-1, out=buffer).mul_(scale)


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
