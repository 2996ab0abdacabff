"""A batch of sessions without its padding, and the structures that networks read from it."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class SessionGraphs:
    """Each session's directed graph of distinct items, all as one graph."""

    clicks: Tensor
    """[nodes]: the first click on each."""
    node_of: Tensor
    """[clicks]."""
    sources: Tensor
    """[edges]: there is one edge however often one item follows another."""
    targets: Tensor

    def incoming(self, x: Tensor) -> Tensor:
        """The mean of the [nodes, d] `x` over each node's predecessors, or 0."""
        return _mean(x, self.sources, self.targets)

    def outgoing(self, x: Tensor) -> Tensor:
        return _mean(x, self.targets, self.sources)


def _mean(x: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
    counts = x.new_zeros(len(x)).index_add_(0, receivers, x.new_ones(len(receivers)))
    shares = 1 / counts[receivers].unsqueeze(1)
    return torch.zeros_like(x).index_add_(0, receivers, x.index_select(0, senders) * shares)


class Sessions:
    """The clicks of B sessions in one row: session after session, the longest first.

    Whatever has a size that depends on the clicks is worked out on the host.
    """

    _original: "Sessions | None" = None
    """On the host, if this is a copy that `to` made."""

    def __init__(self, padded: Tensor, lengths: Tensor, limit: int) -> None:
        """Keep the last `limit` clicks of each row of the [B, width] items `padded`."""
        lengths = lengths.cpu()
        self.lengths, order = lengths.clamp(1, limit).sort(descending=True, stable=True)
        self.restore = order.argsort()
        """Puts a result for each session back into the order of `padded`."""
        self.last = self.lengths.cumsum(0) - 1
        """[B]: each session's last click."""
        self.owner = torch.repeat_interleave(self.lengths)
        """[clicks]: each click's session."""
        self.age = self.last[self.owner] - torch.arange(len(self.owner))
        """[clicks]: how many clicks follow it."""
        self.position = self.lengths[self.owner] - 1 - self.age
        rows = order[self.owner]
        self._places = rows, lengths.clamp_min(1)[rows] - 1 - self.age
        self.items = self.select(padded)

    def __len__(self) -> int:
        return len(self.lengths)

    def to(self, device: torch.device) -> "Sessions":
        moved = copy.copy(self)
        tensors = {name: t.to(device) for name, t in vars(self).items() if isinstance(t, Tensor)}
        vars(moved).update(tensors, _original=self._on_host)
        return moved

    @property
    def _on_host(self) -> "Sessions":
        return self._original or self

    def select(self, padded: Tensor) -> Tensor:
        """[B, width] in the form of the items → [clicks]."""
        return padded.cpu()[self._places].to(self.owner.device)

    def graphs(self) -> SessionGraphs:
        host = self._on_host
        keys, node_of = (host.items * len(host) + host.owner).unique(return_inverse=True)
        followed = host.age.nonzero().squeeze(1)
        edges = (node_of[followed] * len(keys) + node_of[followed + 1]).unique()
        clicks = torch.arange(len(node_of))
        firsts = keys.scatter_reduce(0, node_of, clicks, "amin", include_self=False)
        parts = firsts, node_of, edges // len(keys), edges % len(keys)
        return SessionGraphs(*(part.to(self.owner.device) for part in parts))

    def by_length(self, x: Tensor) -> list[Tensor]:
        """The [clicks, …] `x` as one [sessions, length, …] view for each length."""
        lengths, counts = self._on_host.lengths.unique_consecutive(return_counts=True)
        shapes = list(zip(counts.tolist(), lengths.tolist(), strict=True))
        parts = x.split([count * length for count, length in shapes])
        return [part.unflatten(0, shape) for part, shape in zip(parts, shapes, strict=True)]

    def softmax(self, logits: Tensor) -> Tensor:
        """The softmax of [clicks, m] `logits` over each session's clicks."""
        zeros, owners = logits.new_zeros(len(self), logits.shape[1]), self.owner.unsqueeze(1)
        peaks = zeros.scatter_reduce(
            0, owners.expand_as(logits), logits.detach(), "amax", include_self=False
        )
        powers = (logits - peaks[self.owner]).exp()
        return powers / self.sum(powers).index_select(0, self.owner)

    def sum(self, x: Tensor) -> Tensor:
        """[clicks, …] → [B, …]."""
        return x.new_zeros(len(self), *x.shape[1:]).index_add_(0, self.owner, x)

    def by_step(self, backward: bool = False) -> tuple[Tensor, list[int]]:
        """The clicks in the order that a recurrent layer reads them, and how many each step has.

        A step's clicks belong to the first so many sessions.
        """
        steps = self.age if backward else self.position
        return steps.argsort(stable=True), self._on_host.age.bincount().tolist()
