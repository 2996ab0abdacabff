"""Accounts for the rows of a log that can't be used."""

from collections import Counter
from dataclasses import dataclass

from recbole_ext.conversion.database import Database, literal
from recbole_ext.conversion.report import Report
from recbole_ext.conversion.table import Table
from recbole_ext.conversion.text_table import unclosed_quote
from recbole_ext.errors import InputError

_LISTED = 10
_ALWAYS_TOLERATED = 3
_NOT_DATA = "an empty row or a header"
_SPANS_LINES = "a line break in an id"
_UNREADABLE = {
    "time": "an unreadable time (see --time-format)",
    "label": "a label other than 0 or 1",
}


@dataclass(frozen=True)
class Origin:
    """Which rows of `events` a table gave, and its names for their columns."""

    table: Table
    rows: range
    header: list[str] | None


def drop_broken_rows(
    database: Database, origins: list[Origin], roles: list[str], max_share: float, report: Report
) -> None:
    """Delete and report the broken rows of `events`, or refuse the log if they are many."""
    database.rows(f"""CREATE TABLE faults AS
        SELECT rowid AS row, {_fault_sql(roles, origins)} AS fault FROM events
        WHERE fault IS NOT NULL""")
    row = database.value("SELECT min(row) FROM faults WHERE fault = $fault", fault=_SPANS_LINES)
    if row is not None:
        raise unclosed_quote(_locate(origins, [row])[row])

    unread = {where: cause for o in origins for where, cause in o.table.unreadable().items()}
    counts = Counter(dict(database.rows("SELECT fault, count(*) FROM faults GROUP BY ALL")))
    report.rows_read = origins[-1].rows.stop - counts.pop(_NOT_DATA, 0) + len(unread)
    if not report.rows_read:
        raise InputError(f"{origins[0].table.name} has no rows.")
    counts.update(unread.values())
    report.broken = [f"{where}: {cause}" for where, cause in unread.items()][:_LISTED]
    report.broken += _first_faults(database, origins, roles)

    n_broken = counts.total()
    if (
        n_broken > max(_ALWAYS_TOLERATED, max_share * report.rows_read)
        or n_broken == report.rows_read
    ):
        causes = "; ".join(f"{count:,} with {cause}" for cause, count in counts.most_common())
        lines = [f"{n_broken:,} of {report.rows_read:,} rows are broken: {causes}.", *report.broken]
        raise InputError("\n  ".join(lines) + "\nMend them, or raise --max-broken to drop them.")
    report.dropped.update({f"broken: {cause}": count for cause, count in counts.items()})
    database.rows("DELETE FROM events WHERE rowid IN (SELECT row FROM faults)")


def _fault_sql(roles: list[str], origins: list[Origin]) -> str:
    """SQL for what is wrong with a row, or NULL."""

    def is_blank(role: str) -> str:
        cell = f'"{role}"'  # Trimming every cell would be slow.
        return f"({cell} IS NULL OR {cell} = '' OR ({cell} LIKE ' %' AND trim({cell}) = ''))"

    cases = {" AND ".join(map(is_blank, roles)): _NOT_DATA}
    for header in filter(None, (origin.header for origin in origins)):  # Where files were joined.
        same = (f'"{role}" = {literal(name)}' for role, name in zip(roles, header, strict=True))
        cases[" AND ".join(same)] = _NOT_DATA
    for role in roles:
        if role in ("user", "item", "session"):
            cases[f'contains("{role}", chr(10)) OR contains("{role}", chr(13))'] = _SPANS_LINES
        if role != "tags":
            cases[is_blank(role)] = f"no {role.replace('_', ' ')}"
    cases |= {f"parsed_{role} IS NULL": _UNREADABLE[role] for role in roles if role in _UNREADABLE}
    branches = (f"WHEN {test} THEN {literal(cause)}" for test, cause in cases.items())
    return f"CASE {' '.join(branches)} END"


def _first_faults(database: Database, origins: list[Origin], roles: list[str]) -> list[str]:
    cells = ", ".join(f'"{role}"' for role in roles)
    first = database.rows(
        f"""SELECT row, fault, [{cells}] FROM faults JOIN events ON row = events.rowid
        WHERE fault <> $not_data ORDER BY row LIMIT {_LISTED}""",
        not_data=_NOT_DATA,
    )
    places = _locate(origins, [row for row, *_ in first])
    return [f"{places[row]}: {fault}, in {str(texts)[:120]}" for row, fault, texts in first]


def _locate(origins: list[Origin], rows: list[int]) -> dict[int, str]:
    places: dict[int, str] = {}
    for origin in origins:
        start = origin.rows.start
        if own := {row - start for row in rows if row in origin.rows}:
            places |= {row + start: where for row, where in origin.table.locate(own).items()}
    return places
