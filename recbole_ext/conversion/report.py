"""What a conversion made, and what it left out."""

import shlex
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from recbole_ext.defaults import data_path


@dataclass
class Report:
    """`str(report)` is what the command prints."""

    folder: Path
    rows_read: int = 0
    events: int = 0
    """With the sum of `dropped`, this makes `rows_read`. Empty rows and headers are not counted."""
    dropped: Counter[str] = field(default_factory=Counter)
    """The number of rows left out, by cause."""
    broken: list[str] = field(default_factory=list)
    """The first broken rows: where each is, and what is wrong with it."""
    users: int = 0
    items: int = 0
    sessions: int | None = None
    behaviors: dict[str, int] = field(default_factory=dict)
    """The number of events of each behavior, in funnel order."""
    conversion_rates: dict[str, float] = field(default_factory=dict)
    """Of the user-item pairs that have a behavior, the share that also have the target."""
    time_span: tuple[float, float] | None = None
    """In Unix seconds."""
    test_targets: int | None = None
    visited_share: float | None = None
    """Of the test targets, the share that training holds under another behavior."""
    notes: list[str] = field(default_factory=list)
    model: str = "TSL_MBR"

    @property
    def command(self) -> str:
        """The command that trains on the dataset."""
        words = ["python", "run.py", f"--model={self.model}", f"--dataset={self.folder.name}"]
        if self.folder.parent.resolve() != data_path({}):
            words.append(f"--data_path={self.folder.parent}")
        return shlex.join(words)

    def __str__(self) -> str:
        sizes = {
            "events": self.events,
            "users": self.users,
            "items": self.items,
            "sessions": self.sessions,
        }
        lines = [f"{self.folder}: " + ", ".join(f"{n:,} {noun}" for noun, n in sizes.items() if n)]
        for name, count in self.behaviors.items():
            lines.append(f"  {name:<10} {count:>12,}")
            if name in self.conversion_rates:
                target = list(self.behaviors)[-1]
                lines[-1] += f"   {self.conversion_rates[name]:.1%} of its pairs reach {target}"
        if self.time_span:
            lines.append("From {} to {}".format(*map(_utc, self.time_span)))
        if self.visited_share is not None:
            share = f"{self.visited_share:.1%} of them already visited in training"
            lines.append(f"{self.test_targets:,} test targets, {share}")
        lines.append(f"Dropped {self.dropped.total():,} of {self.rows_read:,} rows")
        lines += [f"  {count:>10,}  {cause}" for cause, count in self.dropped.most_common()]
        lines += [f"  {fault}" for fault in self.broken]
        return "\n".join([*lines, *self.notes, "", f"To train: {self.command}"])


def _utc(seconds: float) -> str:
    try:
        return f"{datetime(1970, 1, 1) + timedelta(seconds=seconds):%Y-%m-%d %H:%M:%S} UTC"
    except OverflowError:
        return f"{seconds:g}"
