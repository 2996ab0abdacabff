"""Propagation for new users, on what a trained model's items would send them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

import scipy.sparse as sp
from torch import Tensor, nn

from recbole_ext.ops.graph import ITEMS, USERS, Graphs, interleave
from recbole_ext.ops.sparse import weighted_sums


class Newcomers(Graphs):
    """New users as the only nodes. They hear from their items, and tell them nothing."""

    def __init__(self, interactions: Sequence[sp.csr_array], messages: Iterator[Tensor]) -> None:
        """Each propagation takes the next of `messages`, which `recording` gave."""
        nn.Module.__init__(self)
        self._matrix, self._messages = interleave(list(interactions)), messages
        self._measure(self._matrix.indptr, interactions)

    def hear(self, side: int, sent: Tensor) -> Tensor:
        if side == ITEMS:
            return sent[:0]
        sums = weighted_sums(self._matrix, next(self._messages).flatten(0, 1))
        return sums.unflatten(0, (-1, self.n_graphs))


@contextmanager
def recording(model: nn.Module) -> Iterator[list[Tensor]]:
    """What the items send in each of the model's propagations."""
    messages = []

    def hear(graphs: Graphs, side: int, sent: Tensor) -> Tensor:
        if side == USERS:
            messages.append(sent.clone())
        return Graphs.hear(graphs, side, sent)

    with ExitStack() as patches:
        for module in model.modules():
            if isinstance(module, Graphs):
                patches.enter_context(patch.object(module, "hear", partial(hear, module)))
        yield messages
