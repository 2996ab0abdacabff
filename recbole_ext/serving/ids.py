"""Between the user's ids and the model's indices."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from recbole_ext.errors import FieldError

Id = str | int
UNKNOWN = 0


def as_ids(field: str, given: Any) -> list[str]:
    """One id or several, as text. A whole number stands for its digits."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    return [one if type(one) is str else _as_text(field, one) for one in given]


def _as_text(field: str, one: Any) -> str:
    if isinstance(one, bool) or not isinstance(one, str | int | np.integer):
        raise FieldError(field, f"an id is text or a whole number, not {one!r}.")
    return str(one)


class Ids:
    def __init__(self, ids: list[str]) -> None:
        """Entry 0 is padding, and no id."""
        self._ids = ids
        self.array = np.array(ids, object)

    def __len__(self) -> int:
        return len(self._ids)

    def indices(self, ids: list[str]) -> np.ndarray:
        find = self._indices.get
        return np.array([find(one, UNKNOWN) for one in ids], np.int64)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {one: index for index, one in enumerate(self._ids) if index}
