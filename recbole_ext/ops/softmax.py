"""Cross-entropy over a whole catalogue, in bounded memory."""

import math
from typing import Any

import torch
from torch import Tensor

from recbole_ext.ops.dense import all_products

_HELD = 1 << 25
"""How many logits may be held at once."""
_CACHED = 1 << 20
"""How many a CPU works on at once, so that they stay in its cache."""
_LOG2_E = 1 / math.log(2)
_SAFE_EXPONENT = 60.0
"""Sums of powers of 2 up to this don't overflow, and down to its negative aren't subnormal."""


def cross_entropy(
    queries: Tensor, table: Tensor, targets: Tensor, bias: Tensor | None = None
) -> Tensor:
    """`F.cross_entropy(queries @ table.T + bias, targets)`, for a constant `bias`.

    Args:
        queries: [batch, d].
        table: [items, d].
        targets: [batch] rows of `table`.
        bias: [items].
    """
    return _CrossEntropy.apply(queries, table, targets.to(table.device), bias)


class _CrossEntropy(torch.autograd.Function):
    """The gradients are made with the loss, so that no logit is kept or computed twice."""

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, table: Tensor, targets: Tensor, bias: Tensor | None
    ) -> Tensor:
        wanted = table[targets]
        losses = -(queries * wanted).sum(1) - (0 if bias is None else bias[targets])
        to_queries, to_table = -wanted, torch.zeros_like(table)
        to_table.index_add_(0, targets, queries, alpha=-1)
        step = max(_HELD // len(table), 1)
        for start in range(0, len(queries), step):
            part = slice(start, start + step)
            losses[part] += _log_sum_exp(queries[part], table, bias, to_queries[part], to_table)
        ctx.save_for_backward(to_queries, to_table)
        return losses.mean()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        to_queries, to_table = ctx.saved_tensors
        scale = grad / len(to_queries)
        return to_queries * scale, to_table.mul_(scale), None, None


def _log_sum_exp(
    queries: Tensor, table: Tensor, bias: Tensor | None, to_queries: Tensor, to_table: Tensor
) -> Tensor:
    """ln Σ exp of each query's logits. Its gradients are added to `to_queries` and `to_table`.

    Powers of 2 take half the time of `exp`. If the vectors are long enough for one to overflow,
    each block of items is shifted by its own maximum.
    """
    size = _CACHED // len(queries) or 1 if table.is_cpu else len(table)
    blocks = [slice(start, start + size) for start in range(0, len(table), size)]
    in_bits = queries * _LOG2_E
    largest = in_bits.norm(dim=1).max() * table.norm(dim=1).max()
    largest += 0 if bias is None else bias.abs().max() * _LOG2_E
    is_safe = table.is_cpu and bool(largest < _SAFE_EXPONENT)
    powers, peaks, sums = [], [], []
    for block in blocks:
        logits = all_products(table[block], in_bits)
        if bias is not None:
            logits.add_(bias[block].unsqueeze(1), alpha=_LOG2_E)
        peaks.append(logits.new_zeros(len(queries)) if is_safe else logits.amax(0))
        if not is_safe:
            logits.sub_(peaks[-1]).clamp_min_(-_SAFE_EXPONENT)
        powers.append(logits.exp2_())
        sums.append(powers[-1].sum(0))

    shifts = torch.stack(peaks) / _LOG2_E
    total = (torch.stack(sums).log() + shifts).logsumexp(0)
    shares, expected = (shifts - total).exp(), queries.new_zeros(queries.T.shape)
    for block, power, share in zip(blocks, powers, shares, strict=True):
        to_table[block] += all_products(power, queries.T * share)
        expected.addcmul_(all_products(table[block].T, power.T), share)
    to_queries += expected.T
    return total
