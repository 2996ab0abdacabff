"""The look of progress bars."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def transient_bar(iterable: Iterable[Any], desc: str, show: bool = True, **options: Any) -> tqdm:
    """A bar that appears on a terminal once the work has taken a second, and leaves no trace."""
    return tqdm(iterable, desc, leave=False, delay=1, disable=None if show else True, **options)
