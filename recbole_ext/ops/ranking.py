"""The one function that turns scores into lists: masks, ties and top-k."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from recbole_ext.errors import DivergedError

NO_ITEM = 0
"""RecBole's padding index. It is never recommended, and fills a list that is too short."""
_FEW_SCORES = 1 << 15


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
    tied = (values[:, 1:] == values[:, :-1]).any(1).nonzero().squeeze(1)
    values, items = values[:, :k], items[:, :k]
    if len(tied):
        items[tied] = _largest_in_index_order(scores[tied], values[tied])
    return items.masked_fill(values == -math.inf, NO_ITEM)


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


def _largest_in_index_order(scores: Tensor, largest: Tensor) -> Tensor:
    """The items that hold each row's `largest` values, with ties given to the lowest indices."""
    cut = largest[:, -1:]
    at_cut = scores == cut
    places_at_cut = (largest == cut).sum(1, keepdim=True)
    chosen = (scores > cut) | (at_cut & (at_cut.cumsum(1, dtype=torch.int32) <= places_at_cut))
    items = chosen.nonzero()[:, 1].view_as(largest)
    return items.gather(1, scores.gather(1, items).argsort(dim=1, descending=True, stable=True))
