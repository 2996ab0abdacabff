"""TagKNN: item-based nearest neighbours, by users and by tags."""

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from torch import Tensor

from recbole_ext.data.known import KnownEvents
from recbole_ext.models.base import HistoryRecommender
from recbole_ext.ops.sparse import idf_weighted


class TagKNN(HistoryRecommender):
    """Sums an item's similarity to the user's: the users' cosine, plus a weight times the tags'."""

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        readers = (self.histories[-1] > 0).T.tocsr().astype(np.float32)
        counts = readers.sum(1) + (config["shrinkage"] or 0)
        by_users = sp.diags_array(counts.clip(1) ** -0.5) @ readers
        by_tags = idf_weighted(dataset.item_tags()) * config["tag_weight"] ** 0.5
        self.profiles = sp.hstack([by_users, by_tags], format="csr")
        """The similarities are this times its transpose, which is never built."""
        self.holders = self.profiles.T.tocsr()

    def scores(self, histories: list[sp.csr_array], users: Tensor | None = None) -> Tensor:
        return torch.from_numpy(((histories[-1] > 0) @ self.profiles @ self.holders).toarray())
