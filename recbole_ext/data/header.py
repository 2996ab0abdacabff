"""The `name:type` header of an atomic file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from recbole_ext.errors import InputError

MISSING_VALUES = [
    *("", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
]
"""What marks a gap in a feature column, as in pandas and therefore in RecBole."""

_SEPARATORS = "\t", ",", ";", "|", " "
_FIELD = re.compile(r'\s*"?([^:"]+?)\s*:\s*(token|float|token_seq|float_seq)"?\s*', re.IGNORECASE)
_LINES_SEARCHED = 50
_FORM = "Name each column as in user_id:token, with the type token, float, token_seq or float_seq."


@dataclass(frozen=True)
class Header:
    path: Path
    encoding: str | None
    line: int
    separator: str
    types: dict[str, str]
    """Each column's type by its name, in the file's order."""

    def find(self, name: str | None) -> str | None:
        """The column called `name`, in any letter case."""
        if name is None or name in self.types:
            return name
        return next((column for column in self.types if column.lower() == name.lower()), None)


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """Open an atomic file, turning what can go wrong with its bytes into an `InputError`."""
    try:
        file = path.open(encoding=encoding or "utf-8")
    except (OSError, LookupError) as error:
        raise InputError(f"Can't read {path}: {getattr(error, 'strerror', error)}.") from None
    with file:
        try:
            yield file
        except UnicodeError:
            raise InputError(
                f"{path} is not {file.encoding} text. Name its encoding with --encoding."
            ) from None


def read_header(path: Path, separator: str, encoding: str | None) -> Header:
    """Find the header, below any title. Its typed fields leave no doubt about the separator."""
    with open_text(path, encoding) as file:
        lines = [line.lstrip("\ufeff").rstrip() for line in islice(file, _LINES_SEARCHED)]
    for number, line in enumerate(lines, start=1):
        for candidate in (separator, *_SEPARATORS):
            cells = line.rstrip(candidate).split(candidate)
            fields = [match for cell in cells if (match := _FIELD.fullmatch(cell))]
            if len(fields) == len(cells):
                types = {field[1]: field[2].lower() for field in fields}
                if len(types) < len(fields):
                    raise InputError(f"{path}, line {number}: two columns have the same name.")
                return Header(path, encoding, number, candidate, types)
            if fields:
                cell = next(cell for cell in cells if not _FIELD.fullmatch(cell))
                raise InputError(
                    f"{path}, line {number}: the column {cell!r} lacks a type. {_FORM}"
                )
    number, line = next(((n, line) for n, line in enumerate(lines, start=1) if line), (1, ""))
    raise InputError(f"{path}, line {number}: {line[:100]!r} is not a header. {_FORM}")
