"""Writes the `.item` and `.user` files: one row for each id that the events have."""

import re
from pathlib import Path

from recbole_ext.conversion.database import Database, literal
from recbole_ext.conversion.options import Column, Options
from recbole_ext.conversion.report import Report
from recbole_ext.conversion.table import LIST_SEPARATOR, Table
from recbole_ext.conversion.writing import INTER_FIELDS, write_atomic
from recbole_ext.data.header import MISSING_VALUES
from recbole_ext.errors import InputError

_TAG_SEPARATORS = {LIST_SEPARATOR: r"\|", ";": ";", ",": ",", " ": r"^\d+( \d+)+$"}
"""Each separator, in order of preference, with what a cell that uses it looks like."""


def write_features(
    database: Database, tables: dict[str, Table], options: Options, stem: Path, report: Report
) -> str | None:
    """Write what there is of `stem`.user and `stem`.item. Returns the separator of the tags."""
    # RecBole keeps the fields of all files in one space of names.
    taken = {"tags", *(field.partition(":")[0] for field in INTER_FIELDS.values())}
    separator = None
    for side, key in ("user", options.user), ("item", options.item):
        database.rows(f'CREATE OR REPLACE VIEW ids AS SELECT DISTINCT "{side}" AS id FROM events')
        tags = tags_column(tables, options) if side == "item" else None
        fields, source = {}, "ids"
        if side in tables:
            ids = _load(database, tables[side], key, side, report)
            fields = _first_values(database, tables[side], {ids, tags}, side, taken)
            source += " LEFT JOIN firsts USING (id)"
        if side == "item" and options.tags is not None:
            cells = (
                f"id, {tags} AS cell FROM given" if tags else "item AS id, tags AS cell FROM events"
            )
            separator = _gather_tags(database, cells, options.tag_separator)
            report.notes.append(f"Tags are parted at {separator!r}")
            fields["tags:token_seq"] = "tags"
            source += " LEFT JOIN tagged USING (id)"
        if fields:
            path = stem.with_name(f"{stem.name}.{side}")
            write_atomic(
                database, path, {INTER_FIELDS[side]: "id"} | fields, f"{source} ORDER BY id"
            )
    return separator


def tags_column(tables: dict[str, Table], options: Options) -> str | None:
    """The column of --items that holds the tags, if it has one of that name."""
    items = tables.get("item")
    place = items.find(options.tags) if items and options.tags is not None else None
    return None if place is None else f"c{place}"


def _load(database: Database, table: Table, key: Column | None, side: str, report: Report) -> str:
    """Make the table `given`. Returns the ids' column: the one named `key`, or else the first."""
    place = (table.find(key) if isinstance(key, str) and not key.isdecimal() else None) or 0
    database.rows(
        f"CREATE OR REPLACE TABLE given AS SELECT c{place} AS id, * FROM {table.relation}"
    )
    for where, cause in table.unreadable().items():
        raise InputError(f"{where}: {cause}.")
    rows = database.value("SELECT count(id) FROM given")
    [(matched, distinct)] = database.rows(
        "SELECT count(*), count(DISTINCT id) FROM given JOIN ids USING (id)"
    )
    if not matched:
        raise InputError(f"Column {place + 1} of {table.name} holds none of the log's {side}s.")
    report.notes.append(
        f"{table.name}: features for {distinct:,} {side}s. "
        f"{rows - matched:,} rows are of other {side}s, and {matched - distinct:,} repeat an id"
    )
    return f"c{place}"


def _first_values(
    database: Database, table: Table, skipped: set[str | None], side: str, taken: set[str]
) -> dict[str, str]:
    """Make the table `firsts`, of each id's first value in each column. Returns its fields."""
    fields = {}
    for place, heading in enumerate(table.names or [f"column_{n + 1}" for n in range(table.width)]):
        column = f"c{place}"
        if column in skipped:
            continue
        name = re.sub(r"\W+", "_", heading.partition(":")[0]).strip("_") or "column"
        while name in taken:
            name = f"{side}_{name}"
        taken.add(name)
        # Whole numbers are mostly codes, so only a column with fractions is a quantity.
        is_quantity = database.value(
            f"""SELECT bool_and(isfinite(number) IS TRUE) AND bool_or(number % 1 <> 0)
            FROM (SELECT TRY_CAST({column} AS DOUBLE) AS number FROM given
                  WHERE NOT list_contains($missing, trim({column})))""",
            missing=MISSING_VALUES,
        )
        fields[f"{name}:{'float' if is_quantity else 'token'}"] = column
    firsts = "".join(f", {_one_line(f'arg_min({c}, rowid)')} AS {c}" for c in fields.values())
    database.rows(f"CREATE OR REPLACE TABLE firsts AS SELECT id{firsts} FROM given GROUP BY id")
    return fields


def _gather_tags(database: Database, cells: str, separator: str | None) -> str:
    """Make the table `tagged`, of the tags in all of an id's `cells`. Returns their separator."""
    database.rows(f"CREATE TABLE cells AS SELECT DISTINCT {cells}")
    if separator is None:
        query = "SELECT bool_or(regexp_matches(cell, $look)) FROM cells"
        used = (mark for mark, look in _TAG_SEPARATORS.items() if database.value(query, look=look))
        separator = next(used, LIST_SEPARATOR)
    between = literal(separator)
    # With a separator after it, a lone tag such as NA is not taken for a missing value.
    database.rows(
        f"""CREATE TABLE tagged AS
        SELECT id, string_agg(DISTINCT tag, {between} ORDER BY tag) AS joined,
               if(list_contains($missing, joined), joined || {between}, joined) AS tags
        FROM (SELECT id, trim(unnest(string_split({_one_line("cell")}, {between})), ' ') AS tag
              FROM cells)
        WHERE tag <> '' GROUP BY id""",
        missing=MISSING_VALUES,
    )
    return separator


def _one_line(text: str) -> str:
    return f"translate({text}, chr(10) || chr(13), '  ')"
