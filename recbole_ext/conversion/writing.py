"""Writes DuckDB's rows as an atomic file that reads back cell for cell."""

import os
from pathlib import Path

from recbole_ext.conversion.database import Database, literal

INTER_FIELDS = {
    "user": "user_id:token",
    "item": "item_id:token",
    "behavior": "behavior:token",
    "time": "timestamp:float",
    "session": "session_id:token",
    "label": "label:float",
}
"""The field that each column of `events` becomes."""


def write_atomic(database: Database, path: Path, columns: dict[str, str], source: str) -> None:
    """`columns` maps each `name:type` to its SQL, and `source` is what follows FROM."""
    cells = [sql if name.endswith(":float") else _quoted(sql) for name, sql in columns.items()]
    header = "\t".join(columns)
    database.rows(f"""COPY (SELECT {", ".join(cells)} FROM {source}) TO {literal(str(path))}
        (FORMAT csv, DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false, NEW_LINE '\\n',
         PREFIX {literal(header + chr(10))}, SUFFIX '\n')""")
    with path.open("ab") as file:
        os.fsync(file.fileno())


def _quoted(text: str) -> str:
    """Quote what the reader would otherwise split, unquote or trim."""
    needs_quotes = rf"""regexp_matches({text}, '["\t]|^[\s\pZ\pC]|[\s\pZ\pC]$')"""
    return f"""if({needs_quotes}, '"' || replace({text}, '"', '""') || '"', {text})"""
