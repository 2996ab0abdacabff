"""COIR's samples: random walks on the user-item graph, and from item to item through tags."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction

from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.data.loaders import SampledLoader, Shard
from recbole_ext.data.sampler import NegativeSampler

WALKS = "walks"
"""[walks, 1 + K + negatives] nodes: a user or an item, then the other side's nodes of order 1 to K,
then some that it lacks. Nodes are numbered users first, then items."""
IS_INDIRECT = "is_indirect"
"""[walks, K]: false where the node is the start's own, whatever its place in the walk."""
ITEM_WALKS = "item_walks"
"""[walks, 1 + K + negatives] nodes: an item, those reached through tags or users, and any items."""
CONFIDENCE = "confidence"
"""[walks, K]: (1 + ln(1 + c)) / k, or 0 where an item walk is back at its start."""
DRAWN = "drawn"
"""[sampled_negatives] item nodes, for a softmax."""


class Edges:
    """A sparse matrix's rows as choices for a walk."""

    def __init__(self, weights: sp.csr_array) -> None:
        self.matrix = weights.tocsr().sorted_indices()
        self.degrees = np.diff(self.matrix.indptr)
        self._totals = np.concatenate([[0], self.matrix.data.cumsum(dtype=float)])
        self._is_uniform = weights.dtype == bool
        rows = np.repeat(np.arange(weights.shape[0]), self.degrees)
        self._keys = np.append(rows * weights.shape[1] + self.matrix.indices, np.iinfo(int).max)

    def step(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A column of each row, in proportion to the weights. No row may be empty."""
        starts, ends = self.matrix.indptr[rows], self.matrix.indptr[rows + 1]
        if self._is_uniform:
            return self.matrix.indices[rng.integers(starts, ends)]
        points = rng.uniform(self._totals[starts], self._totals[ends])
        return self.matrix.indices[(self._totals.searchsorted(points) - 1).clip(starts, ends - 1)]

    def has(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        keys = rows.astype(int) * self.matrix.shape[1] + columns
        return self._keys[self._keys.searchsorted(keys)] == keys

    def shared(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """How many columns each pair of rows has in common, at the cost of the shorter row."""
        is_shorter = self.degrees[first] <= self.degrees[second]
        pairs, columns = self.matrix[np.where(is_shorter, first, second)].tocoo().coords
        longer = np.where(is_shorter, second, first)[pairs]
        return np.bincount(pairs[self.has(longer, columns)], minlength=len(first))


def shared_tags(tags: sp.csr_array) -> sp.csr_array:
    """Without the tags of a single item, which link nothing."""
    return tags[:, np.flatnonzero(tags.sum(0) > 1)]


class WalkLoader(SampledLoader):
    """An epoch starts `n_walks` walks of each kind from every node that has an edge."""

    def __init__(
        self, config: Config, dataset: BehaviorDataset, sampler: None, shuffle: bool = True
    ):
        bought = dataset.training_matrices()[-1]
        self._n_users, self._n_items = bought.shape
        self._sides = [Edges(bought), Edges(bought.T)]
        # An item that nobody has touched is no negative: nothing says that it is disliked.
        self._touched = [np.union1d(0, side.matrix.indices) for side in self._sides]
        self._negatives = [
            NegativeSampler(side.matrix[:, touched])
            for side, touched in zip(self._sides, self._touched, strict=True)
        ]

        # The item graph itself is quadratic in a tag's items, so walks pass through these hubs.
        hubs = shared_tags(sp.hstack([bought.T, dataset.item_tags()], format="csr"))
        is_uniform = config["tag_walks"] == "uniform"
        self._to_hubs = Edges(hubs if is_uniform else hubs * hubs.sum(0) ** -0.5)
        self._from_hubs = Edges(hubs.T)
        self._in_item_graph = (self._to_hubs.degrees > 0) & (config["alpha"] > 0)

        walkers = self._sides[0].degrees > 0, (self._sides[1].degrees > 0) | self._in_item_graph
        self._starts = np.flatnonzero(np.concatenate(walkers))
        self.sample_size = len(self._starts) * config["n_walks"]
        super().__init__(config, dataset, sampler, shuffle)

    def batches(self, rng: np.random.Generator) -> Iterator[Interaction]:
        starts = np.tile(self._starts, self.config["n_walks"])
        for chosen in self.in_batches(rng):
            nodes = np.sort(starts[chosen])
            users, items = np.split(nodes, [nodes.searchsorted(self._n_users)])
            items = items - self._n_users
            rankings = zip(self._rank(0, users, rng), self._rank(1, items, rng), strict=True)
            drawn = rng.choice(self._touched[0][1:], self.config["sampled_negatives"] or 0)
            arrays = *map(np.concatenate, rankings), *self._link(items, rng), drawn + self._n_users
            keys = WALKS, IS_INDIRECT, ITEM_WALKS, CONFIDENCE, DRAWN
            yield Interaction(dict(zip(keys, map(torch.from_numpy, arrays), strict=True)))

    def shard(self, batch: Interaction, rank: int, count: int) -> Shard:
        """Walks are dealt out, and the draws go to every process."""
        columns = batch.interaction
        own = {key: c if key == DRAWN else c[rank::count] for key, c in columns.items()}
        part, whole = (len(c[WALKS]) + len(c[ITEM_WALKS]) for c in (own, columns))
        return Interaction(own), part / max(whole, 1)

    def _rank(
        self, side: int, starts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """`WALKS` and `IS_INDIRECT` from users (side 0) or from items (1)."""
        out, back = self._sides[side], self._sides[1 - side]
        # A node with every edge has no negative to rank against.
        touched, degrees = self._touched[side], out.degrees[starts]
        starts = starts[(degrees > 0) & (degrees < len(touched) - 1)]
        reached = [out.step(starts, rng)]
        while len(reached) < self.config["max_order"]:
            reached.append(out.step(back.step(reached[-1], rng), rng))
        negatives = touched[self._negatives[side].draw(starts, self._n_negatives(), rng)]
        others = np.column_stack([*reached, negatives]) + self._n_users * (1 - side)
        is_indirect = ~out.has(starts[:, None], np.column_stack(reached))
        return np.column_stack([starts + self._n_users * side, others]), is_indirect

    def _link(self, starts: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`ITEM_WALKS` and `CONFIDENCE`."""
        walk, weights = [starts[self._in_item_graph[starts]]], []
        for order in range(1, self.config["max_order"] + 1):
            walk.append(self._from_hubs.step(self._to_hubs.step(walk[-1], rng), rng))
            counts = self._sides[1].shared(walk[0], walk[-1])
            weights.append((walk[-1] != walk[0]) * (1 + np.log1p(counts)) / order)
        negatives = rng.integers(1, self._n_items, (len(walk[0]), self._n_negatives()))
        nodes = np.column_stack([*walk, negatives]) + self._n_users
        return nodes, np.column_stack(weights).astype(np.float32)

    def _n_negatives(self) -> int:
        return self.config["train_neg_sample_args"]["sample_num"]
