"""FunnelRank's three item-to-item models. Their memory grows in proportion to the items."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from torch import Tensor

from recbole_ext.ops.similarity import nearest_items, principal_items
from recbole_ext.ops.sparse import union, weighted_sums

PRIOR = 10
"""Added to each count that divides, so that rare items don't pass for sure things."""
_NEIGHBOURS = "similar to", "bought with"
_PARTS = "data", "indices", "indptr"


@dataclass(frozen=True)
class ItemModels:
    neighbours: dict[str, sp.csr_array]
    """By name, as the items of a history × the items that they point to."""
    vectors: Tensor
    """[items, rank]. The low-rank EASE is diag(damping) · vectors · diag(gains) · vectorsᵀ."""
    gains: Tensor
    damping: Tensor
    echoes: Tensor
    """That matrix's diagonal, which is taken out of its scores."""

    @classmethod
    def fit(cls, config: Config, links: list[sp.csr_array]) -> "ItemModels":
        """`links` has each behavior's users × items, as ones."""
        touched, k = (union(links) > 0).astype(np.float32), config["n_neighbours"]
        by_user = sp.diags_array(np.diff(touched.indptr).clip(1).astype(np.float32) ** -0.4)
        seen, bought = (by_user @ m * (m.sum(0) + PRIOR) ** -0.5 for m in (touched, links[-1]))
        seen, bought = seen.tocsr(), bought.tocsr()
        neighbours = nearest_items(seen, seen, k).T.tocsr(), nearest_items(seen, bought, k)

        strengths, vectors = principal_items(seen, config["embedding_size"])
        # EASE's filter, with a penalty at which half of the directions kept pass by half.
        gains = strengths / (strengths + strengths.median() + 1e-9)
        damping = torch.from_numpy((touched.sum(0) + PRIOR) ** -0.5).float()
        echoes = damping * (vectors.square() @ gains)
        return cls(dict(zip(_NEIGHBOURS, neighbours, strict=True)), vectors, gains, damping, echoes)

    def tastes(self, profiles: sp.csr_array) -> Tensor:
        """Rows of weighted items → the [rows, rank] whose products with `vectors` are scores."""
        damped = profiles.data * self.damping.numpy()[profiles.indices]
        profiles = sp.csr_array((damped, profiles.indices, profiles.indptr), profiles.shape)
        return weighted_sums(profiles, self.vectors) * self.gains

    def tensors(self) -> dict[str, Tensor]:
        sparse = {
            f"{name}/{part}": torch.from_numpy(getattr(matrix, part))
            for name, matrix in self.neighbours.items()
            for part in _PARTS
        }
        return sparse | {name: t for name, t in vars(self).items() if isinstance(t, Tensor)}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> "ItemModels":
        shape = (len(tensors["vectors"]),) * 2
        neighbours = {
            name: sp.csr_array(tuple(tensors[f"{name}/{part}"].numpy() for part in _PARTS), shape)
            for name in _NEIGHBOURS
        }
        return cls(neighbours, **{name: t for name, t in tensors.items() if "/" not in name})
