"""The processes of a `torchrun` job. Outside `joined`, or in a plain process, there is one.

Every process must make the same calls in the same order.
"""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import islice
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

rank, count = 0, 1
"""Which process this is, and of how many. Rank 0 is the leader, and alone touches a run's files."""


def launched() -> int:
    """How many processes `torchrun` started."""
    return int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def is_follower() -> bool:
    """Whether this process should keep quiet, joined or not."""
    return launched() > 1 and os.environ["RANK"] != "0"


@contextmanager
def joined(use_gpu: bool) -> Iterator[None]:
    """Work as one of the job's processes: by NCCL on the GPU of the local rank, or by gloo."""
    global rank, count
    if launched() == 1:
        yield
        return
    # This module keeps the group that exists at its import, and the first optimizer imports it.
    # A group that is kept can't be destroyed, and its threads may abort the process as Python ends.
    import torch.distributed.nn

    if not torch.distributed.is_initialized():
        if on_gpu := use_gpu and torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
        atexit.register(torch.distributed.destroy_process_group)
    rank, count = torch.distributed.get_rank(), torch.distributed.get_world_size()
    try:
        yield
    finally:
        rank, count = 0, 1


def by_leader(function: Callable[P, T]) -> Callable[P, T]:
    """The leader calls `function`, as if it were alone. All get its result, or its error."""

    @wraps(function)
    def shared(*args: P.args, **options: P.kwargs) -> T:
        global count
        if count == 1:
            return function(*args, **options)
        import torch

        outcome: list[Any] = [None, None]
        if rank == 0:
            everyone, count = count, 1
            try:
                outcome[0] = function(*args, **options)
            except Exception as error:
                outcome[1] = error
            finally:
                count = everyone
        torch.distributed.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise outcome[1]
        return outcome[0]

    return shared


def map_shared(function: Callable[[S], T], inputs: Iterable[S]) -> list[T]:
    """`list(map(function, inputs))`, with the inputs dealt out among the processes."""
    own = list(map(function, islice(inputs, rank, None, count)))
    if count == 1:
        return own
    import torch

    hands: list[Any] = [None] * count
    torch.distributed.all_gather_object(hands, own)
    return [hands[n % count][n // count] for n in range(sum(map(len, hands)))]
