"""Shares SciPy's and NumPy's work among threads. Their calls use one each, but free the GIL."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

T = TypeVar("T")

_FEWEST_ROWS = 48


def on_threads(function: Callable[[np.ndarray], T], rows: np.ndarray) -> list[T]:
    """`function` of each share of `rows`, in order, on up to as many threads as torch has."""
    count = min(torch.get_num_threads(), len(rows) // _FEWEST_ROWS)
    if count < 2:
        return [function(rows)]
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, np.array_split(rows, count)))
