"""The product that scores a catalogue."""

import torch
import torch.nn.functional as F
from torch import Tensor

_HAS_AVX512_KERNEL = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
_FEWEST_PRODUCTS = 1 << 25
"""oneDNN compiles a kernel for each shape, which small ones don't repay."""


def all_products(rows: Tensor, table: Tensor) -> Tensor:
    """`rows @ table.T`. On AMD's processors, oneDNN takes under half the time of torch's MKL."""
    if _suits_onednn(rows, table):
        return torch.ops.mkldnn._linear_pointwise(rows, table, None, "none", [], "")
    return F.linear(rows, table)


def _suits_onednn(rows: Tensor, table: Tensor) -> bool:
    """That call has no gradient, and is a thousand times slower on a table with gaps."""
    return (
        len(rows) * table.numel() >= _FEWEST_PRODUCTS
        and _HAS_AVX512_KERNEL
        and (table.is_cpu and table.dtype == torch.float32)
        and table.stride() in ((table.shape[1], 1), (1, len(table)))
        and not (torch.is_grad_enabled() and (rows.requires_grad or table.requires_grad))
    )
