"""From the tables of a log to the DuckDB table `events`, accounting for each row."""

from bisect import bisect_right
from collections import Counter
from typing import Any

from recbole_ext.conversion.database import Database, literal
from recbole_ext.conversion.options import Column, Options
from recbole_ext.conversion.report import Report
from recbole_ext.conversion.tables import Table, open_table, unclosed_quote
from recbole_ext.conversion.times import seconds_sql
from recbole_ext.errors import InputError

_LISTED = 10
_ALWAYS_TOLERATED = 3
_SPANS_LINES = "a line break in an id"


def load_events(
    database: Database,
    sources: list[Any],
    columns: dict[str, Column],
    options: Options,
    report: Report,
) -> None:
    """Make `events`, with the rows in their order and a column for each role in `columns`.

    `time` is in Unix seconds and `label` is 0 or 1. The other columns are text.
    """
    database.rows(f"CREATE TABLE raw ({', '.join(f'{role}_text VARCHAR' for role in columns)})")
    tables, starts, headers = [], [0], set()
    for source in sources:
        table = open_table(database, source, list(columns.values()), options)
        names = {role: table.column(role, column) for role, column in columns.items()}
        if names["item"] in (names.get("user"), names.get("session")):
            raise InputError("--item names the same column as --user or --session.")
        query = f"INSERT INTO raw SELECT {', '.join(names.values())} FROM {table.relation}"
        starts.append(starts[-1] + database.value(query))
        tables.append(table)
        if table.names:
            headers.add(tuple(table.names[int(name[1:])] for name in names.values()))

    if starts[-1] == 0 and not any(table.unreadable() for table in tables):
        raise InputError(f"{tables[0].name} has no rows.")

    values = {role: f"{role}_text" for role in columns} | _parsed(database, columns, options)
    selected = ", ".join(
        f'{sql} AS "{role}"' for role, sql in values.items() if role != "time_offset"
    )
    database.rows(f"""CREATE TABLE events AS
        SELECT {selected}, {_fault_sql(columns, headers)} AS fault FROM raw""")
    _drop_broken(database, tables, starts, options, report)
    database.rows("DROP TABLE raw")


def _parsed(database: Database, columns: dict[str, Column], options: Options) -> dict[str, str]:
    """SQL for the columns that are not text."""
    values = {}
    if "time" in columns:
        offset = (
            " + TRY_CAST(time_offset_text AS BIGINT) / 1000" if "time_offset" in columns else ""
        )
        values["time"] = seconds_sql(database, "raw", "time_text", options.time_format) + offset
    if "label" in columns:
        values["label"] = (
            r"TRY_CAST(regexp_replace(trim(label_text), '\.0+$', '') AS BOOLEAN)::TINYINT"
        )
    return values


def _fault_sql(columns: dict[str, Column], headers: set[tuple[str, ...]]) -> str:
    """SQL for what is wrong with a row: NULL for nothing, and '' if it is no row of data at all."""

    def is_blank(role: str) -> str:
        cell = f"{role}_text"  # Trimming every cell would be slow.
        return f"({cell} IS NULL OR {cell} = '' OR ({cell} LIKE ' %' AND trim({cell}) = ''))"

    cases = [(" AND ".join(map(is_blank, columns)), "")]
    for header in headers:  # Where files were joined into one.
        same = (
            f"{role}_text = {literal(name)}" for role, name in zip(columns, header, strict=True)
        )
        cases.append((" AND ".join(same), ""))
    for role in columns:
        if role in ("user", "item", "session"):
            cases.append(
                (f"contains({role}_text, chr(10)) OR contains({role}_text, chr(13))", _SPANS_LINES)
            )
        if role != "tags":
            cases.append((is_blank(role), f"no {role.replace('_', ' ')}"))
    causes = {
        "time": "an unreadable time (see --time-format)",
        "label": "a label that is not 0 or 1",
    }
    cases += [(f'"{role}" IS NULL', cause) for role, cause in causes.items() if role in columns]
    return f"CASE {' '.join(f'WHEN {test} THEN {literal(cause)}' for test, cause in cases)} END"


def _drop_broken(
    database: Database,
    tables: list[Table],
    starts: list[int],
    options: Options,
    report: Report,
) -> None:
    unreadable = {where: cause for table in tables for where, cause in table.unreadable().items()}

    def place(row: int) -> str:
        number = bisect_right(starts, row) - 1
        return tables[number].locate([row - starts[number]])[row - starts[number]]

    faults = Counter(
        dict(
            database.rows("SELECT fault, count(*) FROM events WHERE fault IS NOT NULL GROUP BY ALL")
        )
    )
    if faults[_SPANS_LINES]:
        row = database.value(
            "SELECT min(rowid) FROM events WHERE fault = $fault", fault=_SPANS_LINES
        )
        raise unclosed_quote(place(row))
    report.rows_read = starts[-1] - faults.pop("", 0) + len(unreadable)
    faults.update(unreadable.values())

    report.broken = [f"{where}: {cause}" for where, cause in unreadable.items()][:_LISTED]
    first = database.rows(
        f"SELECT rowid, fault FROM events WHERE fault <> '' ORDER BY rowid LIMIT {_LISTED}"
    )
    for table, start, end in zip(tables, starts, starts[1:], strict=False):
        own = {row - start: fault for row, fault in first if start <= row < end}
        for row, where in table.locate(own).items() if own else ():
            cells = database.rows("FROM raw WHERE rowid = $row", row=start + row)[0]
            report.broken.append(f"{where}: {own[row]}, in {str(list(cells))[:120]}")

    n_broken = faults.total()
    if (
        n_broken > max(_ALWAYS_TOLERATED, options.max_broken * report.rows_read)
        or 0 < n_broken == report.rows_read
    ):
        causes = "; ".join(f"{count:,} with {cause}" for cause, count in faults.most_common())
        raise InputError(
            "\n  ".join(
                [f"{n_broken:,} of {report.rows_read:,} rows are broken: {causes}.", *report.broken]
            )
            + "\nMend them, or raise --max-broken to drop them."
        )
    report.dropped.update({f"broken: {cause}": count for cause, count in faults.items()})
    database.rows("DELETE FROM events WHERE fault IS NOT NULL")
    database.rows("ALTER TABLE events DROP fault")
