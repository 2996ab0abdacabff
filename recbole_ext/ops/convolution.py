"""MB-HGCN's convolution, with a gradient that passes over each layer as seldom as it can."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from recbole_ext.ops.graph import ITEMS, USERS, Graphs
from recbole_ext.ops.rows import inverse_norms, remove_along, select
from recbole_ext.ops.sparse import weighted_sums


def convolve(
    graphs: Graphs,
    x: tuple[Tensor, Tensor],
    n_layers: int,
    users: Tensor | None = None,
    node_dropout: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """x + Σ x_l / l on each of K graphs, where x_l = norm(Â x_{l-1}).

    Args:
        x: the users' and the items' [count, 1, d]. The result is their [count, K, d].
        users: give the result for these users only.
        node_dropout: the chance that a node sends nothing in a layer.
    """
    if users is None or x[USERS].is_cpu:
        return _Convolution.apply(*x, graphs, n_layers, users, node_dropout)
    all_users, items = convolve(graphs, x, n_layers, None, node_dropout)  # As `Graphs.forward`.
    return select(all_users, users), items


class _Convolution(torch.autograd.Function):
    """The norm cancels the receiver's D^-1/2, so only senders are scaled."""

    @staticmethod
    def forward(
        ctx: Any,
        x_users: Tensor,
        x_items: Tensor,
        graphs: Graphs,
        n_layers: int,
        users: Tensor | None,
        node_dropout: float,
    ) -> tuple[Tensor, ...]:
        ctx.graphs, ctx.users, ctx.layers = graphs, users, []
        ctx.edges = None if users is None else graphs.edges_of(users)
        wanted: list[Any] = [slice(None) if users is None else users, slice(None)]
        x = [x_users, x_items]
        inverses = [side.new_ones(()) for side in x]
        totals = [x[side][wanted[side]] for side in (USERS, ITEMS)]
        for depth in range(1, n_layers + 1):
            scales = [_drop(scale, node_dropout) for scale in graphs.side_scales()]
            sent = [x[side] * (scales[side] * inverses[side]) for side in (USERS, ITEMS)]
            if depth == n_layers and users is not None:
                heard = weighted_sums(ctx.edges, sent[ITEMS].flatten(0, 1))
                x[USERS], wanted[USERS] = heard.unflatten(0, (len(users), -1)), slice(None)
            else:
                x[USERS] = graphs.hear(USERS, sent[ITEMS])
            x[ITEMS] = graphs.hear(ITEMS, sent[USERS])
            inverses = [inverse_norms(sums) for sums in x]
            ctx.layers.append((scales, list(x), inverses))
            totals = [
                torch.addcmul(total, sums[rows], inverse[rows], value=1 / depth)
                for total, sums, inverse, rows in zip(totals, x, inverses, wanted, strict=True)
            ]
        return tuple(totals)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        graphs, chosen = ctx.graphs, [ctx.users, None]
        to_sent: list[Tensor] = []
        later_scales: list[Tensor] = []
        for depth, (scales, sums, inverses) in reversed(list(enumerate(ctx.layers, start=1))):
            to_sums = []
            for side, (grad, inverse) in enumerate(zip(grads, inverses, strict=True)):
                if to_sent:
                    total = to_sent[side].mul_(later_scales[side] * inverse)
                    total = _add(total, grad, inverse / depth, chosen[side])
                else:
                    total = grad * (inverse / depth)
                to_sums.append(remove_along(total, sums[side], inverse))
            if to_sent or ctx.edges is None:
                to_items = graphs.hear(ITEMS, to_sums[USERS])
            else:
                to_items = weighted_sums(ctx.edges.T.tocsr(), to_sums[USERS].flatten(0, 1))
            to_users = graphs.hear(USERS, to_sums[ITEMS])
            to_sent, later_scales = [to_users, to_items.view_as(sums[ITEMS])], scales

        to_x = []
        for total, scale, grad, rows in zip(to_sent, later_scales, grads, chosen, strict=True):
            total = _add(total.mul_(scale), grad, torch.ones_like(scale), rows)
            to_x.append(total if graphs.n_graphs == 1 else total.sum(1, keepdim=True))
        return *to_x, None, None, None, None


def _drop(scale: Tensor, chance: float) -> Tensor:
    return F.dropout(scale, chance) if chance else scale


def _add(total: Tensor, grad: Tensor, weights: Tensor, rows: Tensor | None) -> Tensor:
    """Add the weighted `grad` to all of `total`, or to its `rows`."""
    if rows is None:
        return total.addcmul_(grad, weights)
    return total.index_add_(0, rows, grad * weights[rows])
