"""Where the columns of a table are: its separator, its header, and which column a name means."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from recbole_ext.conversion.options import Column, Options, flag
from recbole_ext.errors import InputError, did_you_mean

_SEPARATORS = "\t", ",", ";", "|"
_USUAL_NAME = re.compile(
    r"(user|item|product|customer|visitor|session)(id)?|[uis]?id|time(stamp)?|date"
)

Rows = dict[int, list[str]]


@dataclass(frozen=True)
class Layout:
    separator: str
    skipped: int
    """The number of lines above the first row of data: a title, empty rows and the header."""
    names: list[str] | None
    width: int


def find_layout(lines: list[str], wanted: Sequence[Column], options: Options) -> Layout:
    """Read the first lines of a text file. `wanted` are columns that it should have."""
    separator, rows = _find_separator(lines, options)
    width = _usual_width(rows)[0]
    names = {_key(column) for column in wanted if not _is_number(column)}
    named = (n for n, row in rows.items() if names and names <= set(map(_key, row)))
    full = (n for n, row in rows.items() if len(row) >= width - 1 and _filled(row) >= min(width, 2))
    first = next(chain(named, full, rows))

    has_header = options.header
    if has_header is None:
        below = [row for n, row in rows.items() if n > first and len(row) >= len(rows[first])]
        is_named = not names.isdisjoint(map(_key, rows[first]))
        has_header = is_named or _looks_like_header(rows[first], below)
    if separator != " " and width > 1 and all(cell.startswith(" ") for cell in rows[first][1:]):
        separator += " "  # As typed by hand: "user, item".
    if not has_header:
        return Layout(separator, first, None, width)
    header = [name.strip() for name in rows[first]]
    if len(header) > width and not header[-1]:
        header.pop()
    return Layout(separator, first + 1, header, len(header))


def _find_separator(lines: list[str], options: Options) -> tuple[str, Rows]:
    """The one that gives the most lines the same number of cells. A space is the last resort."""
    if options.separator:
        given = "\t" if options.separator in ("tab", "\\t") else options.separator
        return given, _split(lines, given, options.quotes)
    splits = {separator: _split(lines, separator, options.quotes) for separator in _SEPARATORS}

    def merit(separator: str) -> tuple[int, bool, int]:
        width, count = _usual_width(splits[separator])
        return count, separator == "\t", width

    best = max(splits, key=merit)
    return (best, splits[best]) if merit(best)[0] else (" ", _split(lines, " ", options.quotes))


def find_column(column: Column, names: list[str] | None, width: int) -> int | None:
    """The place, from 0, of a column that is named in any case and spacing, or numbered from 1."""
    for simplified in str, _key:
        places = [
            n for n, name in enumerate(names or ()) if simplified(name) == simplified(str(column))
        ]
        if len(places) > 1:
            raise InputError(f"Several columns are called {column!r}. Give its number instead.")
        if places and not isinstance(column, int):
            return places[0]
    return int(column) - 1 if _is_number(column) and 1 <= int(column) <= width else None


def missing_column(
    source: str, role: str, column: Column, names: list[str] | None, width: int
) -> InputError:
    problem = f"{source} has no column {column!r} for {flag(role)}."
    if names is None:
        return InputError(f"{problem} It has no header, so number its columns from 1 to {width}.")
    return InputError(f"{problem}{did_you_mean(str(column), names)} Its columns are {names}.")


def split_lines(lines: Iterable[str], separator: str, quotes: bool) -> Any:
    """A `csv.reader`, for a separator of any length."""
    marked = (line.replace(separator, "\x1f") for line in lines)
    return csv.reader(
        marked, delimiter="\x1f", quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    )


def _split(lines: list[str], separator: str, quotes: bool) -> Rows:
    """The cells of each line that is not empty, by its number from 0."""
    rows = (next(split_lines([line[:100_000]], separator, quotes)) for line in lines)
    return {number: row for number, row in enumerate(rows) if _filled(row)}


def _usual_width(rows: Rows) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it if it is more than one."""
    width, count = max(
        Counter(map(len, rows.values())).items(), key=lambda pair: pair[::-1], default=(1, 0)
    )
    return width, count if width > 1 else 0


def _looks_like_header(row: list[str], below: list[list[str]]) -> bool:
    """It has a usual name, or words above a column in which every value has a digit."""
    if any(_USUAL_NAME.fullmatch(_key(cell)) for cell in row):
        return True

    def is_odd_one_out(place: int) -> bool:
        digits = [bool(re.search(r"\d", other[place])) for other in below]
        return bool(row[place].strip() and digits) and all(digits)

    return not any(re.search(r"\d", cell) for cell in row) and any(
        map(is_odd_one_out, range(len(row)))
    )


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _key(name: Column) -> str:
    """`sessionId`, `Session ID` and RecBole's `session_id:token` are one name."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", str(name).casefold())


def _is_number(column: Column) -> bool:
    return str(column).isdecimal()
