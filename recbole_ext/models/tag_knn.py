"""TagKNN: item-based nearest neighbours, by users and by tags."""

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from torch import Tensor

from recbole_ext.data.known import KnownEvents
from recbole_ext.models.linear_base import LinearRecommender
from recbole_ext.ops.sparse import idf_weighted


class TagKNN(LinearRecommender):
    """Sums an item's similarity to the user's: the users' cosine, plus a weight times the tags'."""

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        readers = (self.histories[-1] > 0).T.tocsr().astype(np.float32)
        counts = readers.sum(1) + (config["shrinkage"] or 0)
        by_users = sp.diags_array(counts.clip(1) ** -0.5) @ readers
        by_tags = idf_weighted(dataset.item_tags()) * config["tag_weight"] ** 0.5
        self.traits = sp.hstack([by_users, by_tags], format="csr")
        """The similarities are this times its transpose."""
        self.holders, self.n_inputs = self.traits.T.tocsr(), self.n_items

    def profiles(self, histories: list[sp.csr_array]) -> sp.csr_array:
        return (histories[-1] > 0).astype(np.float32)

    def apply_map(self, profiles: sp.csr_array) -> Tensor:
        return torch.from_numpy((profiles @ self.traits @ self.holders).toarray())

    def columns(self, items: sp.csr_array) -> Tensor:
        return self.apply_map(items).T
