"""A run's log file."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class _LogFile(logging.FileHandler):
    def format(self, record: logging.LogRecord) -> str:
        return _COLOUR.sub("", super().format(record))

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once, by the save that it stops."""


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """RecBole logs to the root logger. Send all of that to `path`, and warnings to the screen."""
    file, screen = _LogFile(path, encoding="utf-8", delay=True), logging.StreamHandler()
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    screen.setLevel(logging.WARNING)
    root = logging.getLogger()
    handlers, level = root.handlers, root.level
    root.handlers = [file, screen]
    root.setLevel(logging.INFO)
    try:
        yield
    finally:
        root.handlers = handlers
        root.setLevel(level)
        with suppress(OSError):
            file.close()
