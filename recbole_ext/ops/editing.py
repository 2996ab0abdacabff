"""Chooses edges to remove from a users × items graph, or to add, by inner products.

Each function takes the graph, the `chosen` users, every user's and item's vector, and a count k.
It returns users over items, as [2, edges]. Scores are made in blocks, so memory is bounded.
"""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recbole_ext.ops.dense import all_products
from recbole_ext.ops.ranking import in_blocks, rows_at_once, top_k

_BLOCK = 1 << 22
"""How many numbers a block may hold."""


def worst_edges(
    graph: sp.csr_array, chosen: np.ndarray, users: Tensor, items: Tensor, k: int
) -> np.ndarray:
    """Each user's k lowest-scored edges, but never their last one."""
    own = graph[chosen]
    owners, counts = own.tocoo().coords[0], np.diff(own.indptr)
    edges = np.stack([chosen[owners], own.indices])
    blocks = torch.from_numpy(edges).split(max(_BLOCK // users.shape[1], 1), dim=1)
    scores = torch.cat([(users[user] * items[item]).sum(1) for user, item in blocks])
    ascending = np.lexsort([scores.cpu().numpy(), owners])
    ranks = np.arange(own.nnz) - own.indptr[owners]
    return edges[:, ascending[ranks < np.minimum(k, counts - 1)[owners]]]


def best_missing_edges(
    graph: sp.csr_array, chosen: np.ndarray, users: Tensor, items: Tensor, k: int
) -> np.ndarray:
    """Each user's k highest-scored items among those that they lack, or all of these if fewer."""
    found = [np.zeros((2, 0), int)]
    for block in in_blocks(chosen, rows_at_once(len(items))):
        rows, owned = map(torch.from_numpy, graph[block].nonzero())
        best = top_k(all_products(users[block], items), k, excluded=(rows, owned)).cpu().numpy()
        found.append(np.stack([np.broadcast_to(block[:, None], best.shape), best])[:, best > 0])
    return np.concatenate(found, axis=1)
