"""Loss terms. Each is a sum over a batch, divided by the batch's size."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def bpr(scores: Tensor, present: Tensor) -> Tensor:
    """-ln σ(positive - negative), averaged over the negatives and the batch.

    Args:
        scores: [batch, ..., 1 + negatives], the positive first. Any middle axes are summed.
        present: [batch, ...], false where there is no positive, and so no loss.
    """
    losses = F.softplus(scores[..., 1:] - scores[..., :1]).mean(-1)
    return (losses * present.to(losses.device)).sum() / len(scores)


def squared_norm(table: Tensor, rows: Tensor, present: Tensor) -> Tensor:
    """The squared norms of the [batch, ..., m] `rows` of `table`, where [batch, ...] `present`."""
    shares = (present.to(table.dtype) / len(rows)).unsqueeze(-1).expand_as(rows)
    weights = shares.new_zeros(len(table)).index_add_(0, rows.flatten(), shares.flatten())
    return _WeightedSquares.apply(table, weights.to(table.device))


def squared_sum(table: Tensor) -> Tensor:
    """`table.square().sum()`."""
    return _WeightedSquares.apply(table, table.new_ones(len(table)))


class _WeightedSquares(torch.autograd.Function):
    """Its gradient is one pass over the table, where autograd's would be three."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(table, weights)
        return table.norm(dim=1).square() @ weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        table, weights = ctx.saved_tensors
        return table * (2 * grad * weights).unsqueeze(1), None
