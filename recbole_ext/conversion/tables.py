"""A text file, a Parquet file or a data frame, as rows of text in DuckDB."""

import csv
import glob
import gzip
import uuid
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from recbole_ext.conversion.database import Database, literal
from recbole_ext.conversion.layout import find_column, find_layout, missing_column, split_lines
from recbole_ext.conversion.options import Column, Options
from recbole_ext.errors import InputError

LIST_SEPARATOR = "|"
"""Joins the values of a list column."""

_LINES_SAMPLED = 200
_BLANK = " \t,;|"


class Table:
    """Its columns are c0, c1, … in `relation`, all of them text."""

    name: str
    names: list[str] | None
    width: int
    relation: str
    above: Sequence[str] = ()
    """The lines of text that were guessed to be a title or a header."""

    def find(self, column: Column) -> int | None:
        return find_column(column, self.names, self.width)

    def place(self, role: str, column: Column) -> int:
        """The place of the column that the option `role` names."""
        place = self.find(column)
        if place is None:
            raise missing_column(self.name, role, column, self.names, self.width)
        return place

    def unreadable(self) -> dict[str, str]:
        """Once `relation` has been read: where the rows that it left out are, and why."""
        return {}

    def locate(self, rows: Collection[int]) -> dict[int, str]:
        """Where these rows of `relation`, counted from 0, are for someone who opens the file."""
        return {row: f"{self.name}, row {row + 1}" for row in rows}


def open_table(
    database: Database, source: Any, wanted: Sequence[Column], options: Options
) -> Table:
    """`source` is a path or a data frame, and should have the `wanted` columns."""
    if not isinstance(source, str | Path):
        name = f"frame_{uuid.uuid4().hex}"
        database.connection.register(name, source)
        return _TypedTable(database, "the data frame", name)
    path = Path(source).expanduser()
    if path.is_fifo() or path.is_char_device():  # Its first rows would be gone by the second read.
        raise InputError(f"{path} is a pipe, and convert reads its input twice. Save it as a file.")
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    if magic == b"PAR1":
        return _TypedTable(database, str(path), f"read_parquet({_path_literal(path)})")
    if magic == b"PK\x03\x04":
        raise InputError(f"{path} is a zip archive or a workbook. Unpack it, or save it as CSV.")
    return _TextTable(database, path, magic.startswith(b"\x1f\x8b"), wanted, options)


class _TypedTable(Table):
    def __init__(self, database: Database, name: str, relation: str) -> None:
        try:
            columns = database.rows(f"DESCRIBE FROM {relation}")
        except (InputError, OSError) as error:
            raise InputError(f"Can't read {name}: {error}") from None
        self.name, self.names, self.width = name, [column[0] for column in columns], len(columns)
        cells = {f"c{place}": kind for place, (_, kind, *_) in enumerate(columns)}
        texts = ", ".join(f"{_as_text(cell, kind)} AS {cell}" for cell, kind in cells.items())
        self.relation = f"(SELECT {texts} FROM {relation} AS typed({', '.join(cells)}))"


def _as_text(column: str, kind: str) -> str:
    if kind.endswith("[]"):
        return f"array_to_string({column}, {literal(LIST_SEPARATOR)})"
    if kind in ("DOUBLE", "FLOAT"):  # One gap turns a frame's whole-number ids into floats.
        return rf"regexp_replace(nullif({column}::VARCHAR, 'nan'), '\.0$', '')"
    return f"{column}::VARCHAR"


class _TextTable(Table):
    def __init__(
        self,
        database: Database,
        path: Path,
        is_gzip: bool,
        wanted: Sequence[Column],
        options: Options,
    ) -> None:
        self.name, self._database, self._quotes = str(path), database, options.quotes
        self._id = uuid.uuid4().hex
        self._copy = database.scratch / f"{self._id}.csv"
        # Python knows every encoding and kind of line end. DuckDB gets UTF-8 with one kind.
        try:
            with (gzip.open if is_gzip else open)(
                path, "rt", encoding=options.encoding, newline=""
            ) as text:
                head = [
                    line.lstrip("\ufeff").rstrip("\r\n") for line in islice(text, _LINES_SAMPLED)
                ]
                if not any(line.strip(_BLANK) for line in head):
                    raise InputError(f"{path} is empty.")
                if "\0" in head[0]:
                    raise UnicodeError
                self._layout = find_layout(head, wanted, options)
                with self._copy.open("w", encoding="utf-8", newline="\n") as copy:
                    copy.writelines(f"{line}\n" for line in head[self._layout.skipped :])
                    while block := text.read(1 << 20) + text.readline():
                        copy.write(
                            block.replace("\r\n", "\n").replace("\r", "\n")
                            if "\r" in block
                            else block
                        )
        except UnicodeError:
            raise InputError(
                f"{path} is not {options.encoding} text. Name its encoding with --encoding, "
                "such as gbk, cp1252 or utf-16."
            ) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file: {error}") from None

        self.names, self.width = self._layout.names, self._layout.width
        self.above = [line for line in head[: self._layout.skipped] if line.strip(_BLANK)]
        if self.names and not all(str(column).isdecimal() for column in wanted):
            del self.above[-1]  # A header that was asked for by name is no guess.
        quote = literal('"' if options.quotes else "")
        columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(self.width))
        self.relation = (
            f"read_csv({_path_literal(self._copy)}, auto_detect = false, header = false, "
            f"delim = {literal(self._layout.separator)}, quote = {quote}, escape = {quote}, "
            f"columns = {{{columns}}}, hive_partitioning = false, "
            f"rejects_table = 'rejects_{self._id}', rejects_scan = 'scans_{self._id}')"
        )

    def unreadable(self) -> dict[str, str]:
        faults = {}
        for line, kind, text in self._rejects():
            if "\n" in text:
                raise unclosed_quote(self._at(line))
            if text.strip(f" \t{self._layout.separator}"):  # Otherwise it is only an empty row.
                cause = {"MISSING COLUMNS": "too few cells", "TOO MANY COLUMNS": "too many cells"}
                faults[self._at(line)] = cause.get(kind, kind.lower())
        return faults

    def locate(self, rows: Collection[int]) -> dict[int, str]:
        rejected = {line for line, *_ in self._rejects()}
        places, row, line, last = super().locate(rows), 0, 1, max(rows)
        with self._copy.open(encoding="utf-8") as file, suppress(csv.Error):
            records = split_lines(file, self._layout.separator, self._quotes)
            for record in records:
                if record and line not in rejected:
                    if row in rows:
                        places[row] = self._at(line)
                    if row == last:
                        break
                    row += 1
                line = records.line_num + 1
        return places

    def _rejects(self) -> list[tuple[int, str, str]]:
        """Each row that DuckDB left out, with its line. DuckDB's own "line" counts rows."""
        query = f"""SELECT line_byte_position, min(error_type)::VARCHAR, min(csv_line)
            FROM rejects_{self._id} GROUP BY ALL ORDER BY ALL"""
        rejects, line = [], 1
        with self._copy.open("rb") as file:
            for position, kind, text in self._database.rows(query):
                while chunk := file.read(min(max(position - 1, 0) - file.tell(), 1 << 24)):
                    line += chunk.count(b"\n")
                rejects.append((line + len(text) - len(text.lstrip("\n")), kind, text.strip("\n")))
        return rejects

    def _at(self, line: int) -> str:
        return f"{self.name}, line {line + self._layout.skipped}"


def _path_literal(path: Path) -> str:
    """DuckDB takes every path that it reads for a glob."""
    return literal(glob.escape(str(path.resolve())))


def unclosed_quote(place: str) -> InputError:
    return InputError(
        f"{place}: a quote opens a cell and runs on over the lines below. "
        "If quotes are plain text in this file, pass --quotes=false."
    )
