"""Â x as other libraries compute it."""

from collections.abc import Callable
from functools import partial

import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.nn import LGConv

from tests.plain_graphs import normalized_edges

Propagation = Callable[[Tensor], Tensor]


def edge_list(interactions: sp.csr_array) -> Propagation:
    """PyG's gather and scatter, with the edges' weights computed beforehand."""
    edges, weights = normalized_edges(interactions)
    return partial(LGConv(normalize=False), edge_index=edges, edge_weight=weights)


def renormalizing_edge_list(interactions: sp.csr_array) -> Propagation:
    """The same with PyG's default, which computes the edges' weights in every call."""
    return partial(LGConv(), edge_index=normalized_edges(interactions)[0])


def coo(interactions: sp.csr_array) -> Propagation:
    """`torch.sparse` COO, as RecBole's graph models use it."""
    edges, weights = normalized_edges(interactions)
    size = 2 * [sum(interactions.shape)]
    matrix = torch.sparse_coo_tensor(edges, weights, size, check_invariants=True).coalesce()
    return partial(torch.sparse.mm, matrix)


PEERS = {"torch.sparse COO": coo, "PyG edge list": edge_list}
