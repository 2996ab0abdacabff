"""The one function that turns scores into lists: masks, ties and top-k."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from recbole_ext.errors import DivergedError

NO_ITEM = 0
"""RecBole's padding index. It is never recommended, and fills a list that is too short."""
_FEW_SCORES = 1 << 15


def rows_at_once(n_items: int, n_scores: int = 1 << 22) -> int:
    """How many rows of all items' scores to make together: those that make about `n_scores`.

    Each block reads all of a catalogue's vectors, so a large one gets 256 rows, if that takes no
    more than 256 MB.
    """
    return min(max(n_scores // n_items, min(256, (1 << 26) // n_items), 1), 4096)


def in_blocks(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def top_k(scores: Tensor, k: int, excluded: tuple[Tensor, Tensor] | None = None) -> Tensor:
    """Each row's `k` best items, best first, as [rows, k].

    Equal scores go in the order of their items' indices, which knows nothing of any target.

    Args:
        scores: [rows, items]. Overwritten.
        k: may exceed the number of items.
        excluded: the rows and the items of the entries that must not be listed.

    Raises:
        DivergedError: a score is NaN.
    """
    scores[:, NO_ITEM] = -math.inf
    if excluded is not None:
        scores[excluded] = -math.inf
    if scores.shape[1] <= k:
        scores = F.pad(scores, (0, k + 1 - scores.shape[1]), value=-math.inf)

    values, items = _largest(scores, k + 1)  # The extra one shows a tie across the cut.
    if (values[:, :-1] > values[:, 1:]).all():  # No tie, no NaN, and enough items.
        return items[:, :k]
    if values.isnan().any():  # To torch, NaN is the largest value: none can hide.
        raise DivergedError("The model gave a NaN score, so its items can't be ranked.")
    straddled = (values[:, k] == values[:, k - 1]) & (values[:, k] > -math.inf)
    values, items = values[:, :k], items[:, :k].contiguous()
    _take_first_at_cut(scores, values, items, straddled.nonzero().squeeze(1))
    ascending, order = items.sort()
    items = ascending.gather(1, values.gather(1, order).argsort(descending=True, stable=True))
    return items.masked_fill_(values == -math.inf, NO_ITEM)


def top_of_rows(matrix: sp.csr_array, scores: np.ndarray, k: int) -> np.ndarray:
    """`top_k` of a score for each entry of `matrix`: [rows, k] numbers of entries, or -1."""
    counts = np.diff(matrix.indptr)
    table = np.full((len(counts), counts.max() + 1), -np.inf, scores.dtype)
    table[:, 1:][np.arange(counts.max()) < counts[:, None]] = scores  # Column 0 is no item.
    best = top_k(torch.from_numpy(table), k).numpy()
    return np.where(best == NO_ITEM, -1, matrix.indptr[:-1, None] + best - 1)


def _largest(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, with most of its work done by a vectorized maximum.

    Deal the columns into groups. The k largest scores lie in the k groups with the largest
    maxima, or in the few columns left over.
    """
    n_rows, n_columns = scores.shape
    group_size = math.isqrt(n_columns // k)
    if group_size < 4 or scores.numel() < _FEW_SCORES:
        return scores.topk(k)
    n_groups = n_columns // group_size
    dealt = n_groups * group_size
    maxima = scores[:, :dealt].unflatten(1, (group_size, n_groups)).amax(1)
    groups = maxima.topk(k, sorted=False).indices
    columns = torch.arange(n_columns, device=scores.device)
    members = groups.unsqueeze(1) + columns[:dealt:n_groups].unsqueeze(1)
    candidates = torch.cat([members.flatten(1), columns[dealt:].expand(n_rows, -1)], dim=1)
    values, places = scores.gather(1, candidates).topk(k)
    return values, candidates.gather(1, places)


def _take_first_at_cut(scores: Tensor, values: Tensor, items: Tensor, rows: Tensor) -> None:
    """In those `rows` of `items`, give the last value's places to the first items that have it.

    Where most scores are equal these come early, so the search widens only as it must.
    """
    k = width = values.shape[1]
    while len(rows):
        width *= 16
        cuts = values[rows, -1:]
        owners, found = (scores[:, :width][rows] == cuts).nonzero(as_tuple=True)
        counts, wanted = owners.bincount(minlength=len(rows)), (values[rows] == cuts).sum(1)
        places = torch.arange(len(owners), device=rows.device)
        places += (k - wanted + counts - counts.cumsum(0))[owners]
        items[rows[owners][places < k], places[places < k]] = found[places < k]
        rows = rows[counts < wanted]
