"""Training in several processes. Each draws the same batches, and learns from its part of each."""

from collections.abc import Callable

import torch
from recbole.data.dataloader import AbstractDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from recbole_ext import ranks
from recbole_ext.data.loaders import shard_rows
from recbole_ext.models.base import Step


class _SharedLoss(nn.Module):
    """A step as `DistributedDataParallel` wants it: a module that owns its parameters."""

    def __init__(self, step: Step, shard: Callable[..., tuple[Interaction, float]]) -> None:
        super().__init__()
        self.weights, self.loss, self.shard = nn.ParameterList(step.parameters), step.loss, shard

    def forward(self, batch: Interaction) -> Tensor:
        own, weight = self.shard(batch, ranks.rank, ranks.count)
        return self.loss(own) * (weight * ranks.count)  # The gradients will be averaged.


def share_epoch(steps: list[Step], loader: AbstractDataLoader) -> list[Step]:
    """The steps, with their gradients averaged over the processes.

    Each process gets random numbers of its own, which follow from the leader's: only those are
    in a checkpoint.
    """
    if ranks.count == 1:
        return steps
    torch.manual_seed(ranks.by_leader(lambda: int(torch.randint(2**62, ())))() + ranks.rank)
    losses = (_SharedLoss(step, getattr(loader, "shard", shard_rows)) for step in steps)
    return [
        Step(DistributedDataParallel(loss, find_unused_parameters=True), step.parameters)
        for loss, step in zip(losses, steps, strict=True)
    ]


def mean_over_ranks(values: Tensor) -> Tensor:
    if ranks.count > 1:
        torch.distributed.all_reduce(values)
    return values / ranks.count


def follow_leader(model: nn.Module) -> None:
    """Take the leader's whole state. Other machines may round a choice, such as an edit, apart."""
    if ranks.count > 1:
        state = ranks.by_leader(lambda: {k: v.cpu() for k, v in model.state_dict().items()})
        model.load_state_dict(state())
