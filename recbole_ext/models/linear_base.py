"""The base of the models whose scores are a linear map of a user's weighted items."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recbole_ext.memory import GB, free_bytes
from recbole_ext.models.base import HistoryRecommender
from recbole_ext.ops.ranking import in_blocks
from recbole_ext.ops.sparse import weighted_sums

_LARGEST_TABLE = 2 * GB
AT_ONCE = 64  # The width at which a graph's product is quickest.


class LinearRecommender(HistoryRecommender):
    """Applying the map takes a pass over the data for each user, which makes ranking quadratic.

    For twice as many users as there are items, it is cheaper to write the map out, with a pass for
    each item. That is done if the table fits.
    """

    n_inputs: int
    _table: Tensor | None = None

    def profiles(self, histories: list[sp.csr_array]) -> sp.csr_array:
        """The map's inputs, as [users, n_inputs]."""
        raise NotImplementedError

    def apply_map(self, profiles: sp.csr_array) -> Tensor:
        """[users, n_inputs] → [users, items]."""
        raise NotImplementedError

    def columns(self, items: sp.csr_array) -> Tensor:
        """Rows that each mark one item → the map's [n_inputs, those items]."""
        raise NotImplementedError

    def expect(self, n_users: int) -> None:
        if self._table is not None or n_users < 2 * self.n_items:
            return
        if 4 * self.n_inputs * self.n_items <= min(_LARGEST_TABLE, free_bytes() / 2):
            table = self.nothing.detach().new_empty(self.n_inputs, self.n_items)
            marks = sp.eye_array(self.n_items, dtype=np.float32, format="csr")
            for start in range(0, self.n_items, AT_ONCE):
                block = slice(start, start + AT_ONCE)
                table[:, block] = self.columns(marks[block])
            self._table = table

    def scores(self, histories: list[sp.csr_array]) -> Tensor:
        profiles = self.profiles(histories)
        if self._table is not None:
            return weighted_sums(profiles, self._table)
        blocks = in_blocks(np.arange(profiles.shape[0]), AT_ONCE)
        return torch.cat([self.apply_map(profiles[rows]) for rows in blocks])
