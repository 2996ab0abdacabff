"""From the tables of a log to the DuckDB table `events`."""

from typing import Any

from recbole_ext.conversion.database import Database
from recbole_ext.conversion.faults import Origin, drop_broken_rows
from recbole_ext.conversion.opening import open_table
from recbole_ext.conversion.options import Column, Options
from recbole_ext.conversion.report import Report
from recbole_ext.conversion.times import seconds_sql
from recbole_ext.errors import InputError

_LABEL = r"TRY_CAST(regexp_replace(trim(label), '\.0+$', '') AS BOOLEAN)::TINYINT"


def load_events(
    database: Database,
    sources: list[Any],
    columns: dict[str, Column],
    options: Options,
    report: Report,
) -> None:
    """Make `events`, with the sound rows in their order and a column for each role in `columns`.

    `time` is in Unix seconds and `label` is 0 or 1. The other columns are text.
    """
    origins = _read(database, sources, columns, options)
    if above := dict.fromkeys(line[:80] for origin in origins for line in origin.table.above):
        report.notes.append(f"Taken for a title or a header: {', '.join(map(repr, above))}")
    parsed = {}
    if "time" in columns:
        parsed["time"] = "DOUBLE", seconds_sql(database, options.time_format)
    if "time_offset" in columns:
        parsed["time"] = "DOUBLE", f"{parsed['time'][1]} + TRY_CAST(time_offset AS BIGINT) / 1000"
    if "label" in columns:
        parsed["label"] = "TINYINT", _LABEL
    for role, (kind, sql) in parsed.items():  # In place: a copy of the table would be slow.
        database.rows(f"ALTER TABLE events ADD parsed_{role} {kind}")
        database.rows(f"ALTER TABLE events ALTER parsed_{role} TYPE {kind} USING {sql}")

    drop_broken_rows(database, origins, list(columns), options.max_broken, report)
    for column in ("number", "time_offset", *parsed):
        database.rows(f"ALTER TABLE events DROP IF EXISTS {column}")
    for role in parsed:
        database.rows(f"ALTER TABLE events RENAME parsed_{role} TO {role}")


def _read(
    database: Database, sources: list[Any], columns: dict[str, Column], options: Options
) -> list[Origin]:
    """Make `events` of text. Its column `number` is the time, where that is a number."""
    texts = ", ".join(f'"{role}" VARCHAR' for role in columns)
    database.rows(f"CREATE TABLE events ({texts}, number DOUBLE)")
    origins, n_rows = [], 0
    for source in sources:
        table = open_table(database, source, list(columns.values()), options)
        places = {role: table.place(role, column) for role, column in columns.items()}
        if places["item"] in (places.get("user"), places.get("session")):
            raise InputError("--item names the same column as --user or --session.")
        cells = ", ".join(f"c{place}" for place in places.values())
        number = f"TRY_CAST(c{places['time']} AS DOUBLE)" if "time" in places else "NULL"
        count = database.value(f"INSERT INTO events SELECT {cells}, {number} FROM {table.relation}")
        header = table.names and [table.names[place] for place in places.values()]
        origins.append(Origin(table, range(n_rows, n_rows + count), header))
        n_rows += count
    return origins
