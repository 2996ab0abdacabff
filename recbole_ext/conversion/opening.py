"""Opens a text file, a Parquet file or a data frame as a table."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recbole_ext.conversion.database import Database, literal, path_literal
from recbole_ext.conversion.options import Column, Options
from recbole_ext.conversion.table import LIST_SEPARATOR, Table
from recbole_ext.conversion.text_table import TextTable
from recbole_ext.errors import InputError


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
        return _TypedTable(database, str(path), f"read_parquet({path_literal(path)})")
    if magic == b"PK\x03\x04":
        raise InputError(f"{path} is a zip archive or a workbook. Unpack it, or save it as CSV.")
    return TextTable(database, path, magic.startswith(b"\x1f\x8b"), wanted, options)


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
