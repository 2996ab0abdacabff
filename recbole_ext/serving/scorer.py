"""Scores a request by indices, in blocks: from stored vectors, the model itself, or popularity."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from recbole_ext.allocator import reusing_memory
from recbole_ext.data.histories import ranges
from recbole_ext.errors import InputError
from recbole_ext.ops.dense import all_products
from recbole_ext.ops.ranking import in_blocks, rows_at_once, top_k
from recbole_ext.ops.rows import select
from recbole_ext.serving.request import Request
from recbole_ext.serving.snapshot import Snapshot

Cells = tuple[np.ndarray, np.ndarray]
"""Rows of a block, and items."""
Lists = tuple[np.ndarray, np.ndarray]
"""Items and their scores, as [rows, k]."""


class Scorer:
    def __init__(self, data: Snapshot, device: torch.device) -> None:
        self._data, self._device = data, device
        self._vectors = {side: table.to(device) for side, table in data.tensors["vectors"].items()}
        self._block_size = rows_at_once(len(data.items))

    def expect(self, n_users: int) -> None:
        if n_users and not self._vectors:
            self.network.model.expect(n_users)

    def best(self, request: Request, k: int, blocked: Tensor | None, exclude: str) -> Lists:
        """`blocked` marks the items that nobody gets."""
        items, scores = _empty_lists(len(request.names), k)
        self.expect(int(np.count_nonzero(~request.is_cold)))
        with reusing_memory() if len(items) > self._block_size else nullcontext():
            for rows, block in self.scores(request):
                excluded = self._excluded(request, rows, exclude)
                items[rows], scores[rows] = _best(block, k, blocked, excluded)
        return items, scores

    def nearest(self, queries: np.ndarray, k: int, blocked: Tensor | None) -> Lists:
        table, (items, scores) = self._unit_items, _empty_lists(len(queries), k)
        for rows in in_blocks(np.arange(len(queries)), self._block_size):
            own = np.arange(len(rows)), queries[rows]
            similar = all_products(table[queries[rows]], table)
            items[rows], scores[rows] = _best(similar, k, blocked, own)
        return items, scores

    def scores(
        self, request: Request, items: Tensor | None = None
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Blocks of the request's rows, each with its scores for all items or for `items`."""
        for rows in self._blocks(~(request.is_live | request.is_cold)):
            if "users" in self._vectors:
                users = select(self._vectors["users"], torch.from_numpy(request.users[rows]))
                table = self._vectors["items"]
                yield rows, all_products(users, table if items is None else table[items])
            else:
                yield rows, self.network.of_users(request.users[rows], items)
        for rows in self._blocks(request.is_live):
            assert request.histories is not None
            events = request.histories.of(rows)
            yield rows, self.network.of_histories(events, request.users[rows], items)
        for rows in self._blocks(request.is_cold):
            counts = self._popularity if items is None else self._popularity[items]
            yield rows, counts.repeat(len(rows), 1)

    def vectors(self, side: str) -> Tensor:
        if side not in self._vectors:
            raise InputError(f"{self._data.model} has no vectors for {side}.")
        return self._vectors[side]

    @cached_property
    def network(self) -> Any:
        from recbole_ext.serving.networks import rebuild

        return rebuild(self._data, self._vectors, self._device)

    def _blocks(self, chosen: np.ndarray) -> Iterator[np.ndarray]:
        return in_blocks(chosen.nonzero()[0], self._block_size)

    def _excluded(self, request: Request, rows: np.ndarray, exclude: str) -> Cells | None:
        """The stored users' own items, and those of the given histories."""
        if exclude == "nothing":
            return None
        stored, users = getattr(self._data, exclude), request.users[rows]
        owners, places = ranges(stored.indptr[users], stored.indptr[users + 1])
        if request.histories is None:
            return owners, stored.indices[places]
        events = request.histories.of(rows)
        events = events.where((events.behavior == self._data.split.target) | (exclude == "visited"))
        return np.append(owners, events.owner), np.append(stored.indices[places], events.item)

    @cached_property
    def _unit_items(self) -> Tensor:
        return F.normalize(self.vectors("items"))

    @cached_property
    def _popularity(self) -> Tensor:
        return torch.from_numpy(self._data.popularity(self._data.through)).float()


def _empty_lists(count: int, k: int) -> Lists:
    return np.zeros((count, k), np.int64), np.zeros((count, k), np.float32)


def _best(scores: Tensor, k: int, blocked: Tensor | None, excluded: Cells | None) -> Lists:
    if blocked is not None:
        scores.masked_fill_(blocked.to(scores.device), -math.inf)
    if excluded is not None:  # For a few cells, NumPy's indexing is several times quicker.
        (scores.numpy() if scores.is_cpu else scores)[excluded] = -math.inf
    items = top_k(scores, k)
    return items.cpu().numpy(), scores.gather(1, items).cpu().numpy()
