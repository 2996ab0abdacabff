"""Turns a column of times, as they were written, into SQL for Unix seconds."""

from itertools import combinations, product

from recbole_ext.conversion.database import Database, literal
from recbole_ext.errors import InputError

_UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_COMPACT = "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"
_EARLIEST_UNIX_TIME = 1e8  # 1973. A column of smaller numbers only gives an order.

# ISO 8601, with an offset or in UTC. A zone's abbreviation is not taken: CST is three zones.
_ISO = r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:[\d:.]+(Z|[-+][\d:]+| UTC| GMT| \w+/\w+)?)?"

_YEARS = "%y", "%Y"  # In this order, as %Y would take 24 for the year 24.
_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y%m%d"]
_YEAR_LAST = [
    f"{weekday}{date}{year}".replace("%b", month)
    for weekday, date, month, year in product(
        ["", "%a, ", "%A, "],
        ["%d.%m.", "%d %b ", "%d-%b-", "%b %d, ", "%b %d "],
        ["%b", "%B"],
        _YEARS,
    )
]
_RIVALS = [
    [order.replace("/", mark).replace("%Y", year) for mark, year in product("/-", _YEARS)]
    for order in ("%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d")
]
"""The readings of 03/01/24, between which only the whole column can decide."""
_CLOCKS = [
    "",
    *map("".join, product([" ", "T", ", "], ["%H", "%H:%M", "%H:%M:%S", "%H:%M:%S.%f"])),
    *map("".join, product([" ", ", "], ["%I:%M", "%I:%M:%S"], [" %p", "%p"])),
    *map(
        "".join,
        product([" %H:%M:%S", " %H:%M:%S.%f", "T%H%M%S"], [" %z", "%z", "Z", " GMT", " UTC"]),
    ),
]


def seconds_sql(database: Database, table: str, column: str, time_format: str | None) -> str:
    """SQL that gives the Unix seconds of `column`, or NULL. A time without a zone is in UTC."""
    text = f"trim({column})"
    if time_format in _UNITS:
        return f"{_number(column)} / {_UNITS[time_format]}"
    if time_format:
        return _by_given_pattern(database, text, time_format)

    database.rows(f"CREATE TABLE sample AS SELECT {text} AS value FROM {table} LIMIT 2000")
    half = _hits(database, "value") / 2
    for pattern in _COMPACT:
        if _hits(database, _compact("value", pattern)) > half:
            return _compact(text, pattern)
    if _hits(database, _spreadsheet_days("value")) > half and _all_are_days(
        database, table, column
    ):
        return _spreadsheet_days(column)
    is_order = (
        _hits(database, f"if(abs({_number('value')}) < {_EARLIEST_UNIX_TIME}, 1, NULL)") > half
    )
    is_unix = _hits(database, _number("value")) > half
    number = _number(column) if is_order else _unix(column, allow_stray=is_unix)

    # For the rest, see which patterns fit one value of each shape.
    known = f"coalesce({number}, {_iso(text)})"
    database.rows(f"""
        CREATE OR REPLACE TABLE sample AS
        SELECT unnest([min({text}), max({text})]) AS value FROM {table} WHERE {known} IS NULL
        GROUP BY translate({text}, '123456789', '000000000') ORDER BY count(*) DESC LIMIT 1000""")
    if not _hits(database, "value"):
        return known
    year_first = _if_shaped(text, r"\d{4}.*", _by_patterns(text, _fitting(database, _YEAR_FIRST)))
    others = _choose_reading(database, table, text) + _fitting(database, _YEAR_LAST)
    return f"coalesce({known}, {year_first}, {_by_patterns(text, others)})"


def parse_time(database: Database, option: str, text: str) -> float:
    """A time that an option names: ISO 8601, or Unix seconds."""
    query = f"SELECT coalesce({_iso('$text')}, {_unix('$text', allow_stray=True)})"
    seconds = database.value(query, text=text.strip())
    if seconds is None:
        raise InputError(f"{option} can't be {text!r}. Write 2024-01-31 or 2024-01-31T18:00+08:00.")
    return seconds


def _hits(database: Database, sql: str) -> int:
    return database.value(f"SELECT count({sql}) FROM sample")


def _fitting(database: Database, dates: list[str]) -> list[str]:
    """Each of `dates` with each way of writing the time of day, if it reads some of the sample."""
    patterns = []
    for date in dict.fromkeys(dates):
        candidates = [date + clock for clock in _CLOCKS]
        if _hits(database, _by_patterns("value", candidates)):
            patterns += [one for one in candidates if _hits(database, _by_patterns("value", [one]))]
    return patterns


def _choose_reading(database: Database, table: str, text: str) -> list[str]:
    """The patterns of the one reading that suits every date of numbers alone."""
    readings = [patterns for dates in _RIVALS if (patterns := _fitting(database, dates))]
    if len(readings) < 2:
        return readings[0] if readings else []
    parsed = ", ".join(
        f"{_by_patterns(text, patterns)} AS r{n}" for n, patterns in enumerate(readings)
    )
    database.rows(f"CREATE TABLE readings AS SELECT {text} AS value, {parsed} FROM {table}")

    def example(condition: str) -> str | None:
        return database.value(f"SELECT min(value) FROM readings WHERE {condition}")

    any_reading = f"coalesce({', '.join(f'r{n}' for n in range(len(readings)))}) IS NOT NULL"
    misfits = [example(f"r{n} IS NULL AND {any_reading}") for n in range(len(readings))]
    suitable = [n for n, misfit in enumerate(misfits) if misfit is None]
    if not suitable:
        raise InputError(
            f"The times {misfits[0]!r} and {misfits[1]!r} put day and month in different orders. "
            f"Say which is right, as in --time-format='{readings[0][0]}'."
        )
    for first, second in combinations(suitable, 2):
        if doubtful := example(f"r{first} <> r{second}"):
            raise InputError(
                f"The time {doubtful!r} can be read in two ways. Say which is right: "
                f"--time-format='{readings[first][0]}' or --time-format='{readings[second][0]}'."
            )
    database.rows("DROP TABLE readings")
    return readings[suitable[0]]


def _by_given_pattern(database: Database, text: str, pattern: str) -> str:
    try:
        width = database.value("SELECT length(strftime(DATE '2000-10-10', $p))", p=pattern)
        database.value(f"SELECT {_by_patterns(literal(''), [pattern])}")
    except InputError as error:
        raise InputError(f"--time-format can't be {pattern!r}: {error}") from None
    if not pattern.replace("%", "").isalpha():
        return _by_patterns(text, [pattern])
    # A spreadsheet drops the leading zero of a date such as 0511.
    return _by_patterns(f"if(length({text}) = {width - 1}, '0' || {text}, {text})", [pattern])


def _number(text: str) -> str:
    return f"if(isfinite(TRY_CAST({text} AS DOUBLE)), TRY_CAST({text} AS DOUBLE), NULL)"


def _unix(text: str, allow_stray: bool) -> str:
    """A number's size tells its unit. A stray number is one too small to be a date."""
    number = f"TRY_CAST({text} AS DOUBLE)"
    stray = "" if allow_stray else f"WHEN {number} < {_EARLIEST_UNIX_TIME} THEN NULL"
    units = (
        f"WHEN abs({number}) < {1e11 * unit} THEN {number} / {unit}" for unit in _UNITS.values()
    )
    return f"CASE {stray} {' '.join(units)} END"


def _spreadsheet_days(text: str) -> str:
    """A date cell that lost its format is a count of days, in which 25569 is 1970-01-01."""
    days = f"TRY_CAST({text} AS DOUBLE) - 25569"
    return f"if({days} BETWEEN 0 AND 130 * 365, round(({days}) * 86400, 3), NULL)"


def _all_are_days(database: Database, table: str, column: str) -> bool:
    counts = f"count({_spreadsheet_days(column)}) = count({_number(column)})"
    return database.value(f"SELECT {counts} FROM {table}")


def _compact(text: str, pattern: str) -> str:
    return _if_shaped(
        text, rf"(19|20)\d{{{2 * pattern.count('%')}}}", _by_patterns(text, [pattern])
    )


def _iso(text: str) -> str:
    return _if_shaped(text, _ISO, f"epoch(TRY_CAST({text} AS TIMESTAMPTZ))")


def _if_shaped(text: str, shape: str, sql: str) -> str:
    return f"CASE WHEN regexp_full_match({text}, '{shape}') THEN {sql} END"


def _by_patterns(text: str, patterns: list[str]) -> str:
    if not patterns:
        return "NULL::DOUBLE"
    return f"epoch(try_strptime({text}, [{', '.join(map(literal, patterns))}]))"
