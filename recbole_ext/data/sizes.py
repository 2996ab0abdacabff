"""How large a dataset is, and the memory that loading it takes."""

from dataclasses import dataclass
from pathlib import Path

from recbole_ext.data.split import Split
from recbole_ext.files import blocks_of
from recbole_ext.memory import Needs

EVENTS = "the number of events (see convert's --since and --min-user-events)"
_LIBRARIES = 450 << 20
_BYTES_AN_EVENT = 65
GRAPH_BYTES_AN_EVENT = 15
"""What a model's graphs add to the peak."""


@dataclass(frozen=True)
class Sizes:
    users: int
    items: int
    behaviors: int
    events: int
    purchases: int

    @classmethod
    def of(cls, split: Split) -> "Sizes":
        events = len(split.user) + (len(split.repeats.user) if split.repeats else 0)
        purchases = int((split.behavior == split.target).sum())
        return cls(*split.shape, split.target + 1, events, purchases)


def loading_needs(n_events: float) -> Needs:
    return {EVENTS: _LIBRARIES + _BYTES_AN_EVENT * n_events}


def guess_rows(path: Path) -> float:
    """From the file's size and its first block."""
    first = next(blocks_of(path), b"") if path.is_file() else b""
    return first.count(b"\n") * path.stat().st_size / len(first) if first else 0
