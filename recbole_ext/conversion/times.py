"""Turns a column of times, as they were written, into SQL for Unix seconds."""

from itertools import combinations, product

from recbole_ext.conversion.database import Database, literal
from recbole_ext.errors import InputError

_UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_COMPACT = "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"
_EARLIEST_UNIX_TIME = 1e8  # 1973. A column of smaller numbers only gives an order.

# ISO 8601, with an offset or in UTC. A zone's abbreviation is not taken: CST is three zones.
_ISO_SHAPE = r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:[\d:.]+(Z|[-+][\d:]+| UTC| GMT| \w+/\w+)?)?"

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

_TEXT = "trim(time)"
# Before version 2, DuckDB takes an offset only after seconds.
_WITH_SECONDS = rf"regexp_replace({_TEXT}, '([T ]\d+:\d+)([-+Z ])', '\1:00\2')"
_ISO = f"""if(regexp_full_match({_TEXT}, '{_ISO_SHAPE}'), epoch(coalesce(
    TRY_CAST({_TEXT} AS TIMESTAMPTZ), TRY_CAST({_WITH_SECONDS} AS TIMESTAMPTZ))), NULL)"""
_UNIX = "CASE {} END".format(  # A number's size tells its unit.
    " ".join(f"WHEN abs(number) < {1e11 * unit} THEN number / {unit}" for unit in _UNITS.values())
)
# A date cell that lost its format is a count of days, in which 25569 is 1970-01-01.
_SPREADSHEET_DAYS = "if(number BETWEEN 25569 AND 73050, round((number - 25569) * 86400, 3), NULL)"


def seconds_sql(database: Database, time_format: str | None) -> str:
    """SQL for the Unix seconds of each row of `events`, or NULL. Times without a zone are UTC.

    It reads the columns `time`, which is text, and `number`, which is that text as a number.
    """
    if time_format in _UNITS:
        return f"if(isfinite(number), number / {_UNITS[time_format]}, NULL)"
    if time_format:
        return _by_given_pattern(database, time_format)

    # For what is neither a number nor ISO, see which patterns fit one value of each shape.
    known = f"coalesce({_from_number(database)}, {_ISO})"
    database.rows(f"""
        CREATE OR REPLACE TABLE sample AS
        SELECT unnest([min(time), max(time)]) AS time FROM events
        WHERE number IS NULL AND {_ISO} IS NULL
        GROUP BY translate(events.time, '123456789', '000000000')
        ORDER BY count(*) DESC LIMIT 1000""")
    if not _hits(database, "time"):
        return known
    year_first = _if_shaped(r"\d{4}.*", _by_patterns(_fitting(database, _YEAR_FIRST)))
    others = _by_patterns(_choose_reading(database) + _fitting(database, _YEAR_LAST))
    return f"coalesce({known}, {year_first}, {others})"


def parse_time(database: Database, option: str, text: str) -> float:
    """A time that an option names: ISO 8601, or a Unix time."""
    given = "SELECT $text AS time, TRY_CAST(time AS DOUBLE) AS number"
    query = f"SELECT coalesce({_ISO}, {_compact(_COMPACT[0])}, {_UNIX}) FROM ({given})"
    seconds = database.value(query, text=text)
    if seconds is None:
        raise InputError(f"{option} can't be {text!r}. Write 2024-01-31 or 2024-01-31T18:00+08:00.")
    return seconds


def _from_number(database: Database) -> str:
    """What the column's numbers are, going by most of its first rows."""
    database.rows("CREATE TABLE sample AS SELECT time, number FROM events LIMIT 2000")

    def suits_most(sql: str) -> bool:
        return _hits(database, sql) > _hits(database, "time") / 2

    for pattern in _COMPACT:
        if suits_most(_compact(pattern)):
            return _compact(pattern)
    if suits_most(_SPREADSHEET_DAYS) and database.value(
        f"SELECT count({_SPREADSHEET_DAYS}) = count(number) FROM events"
    ):
        return _SPREADSHEET_DAYS
    if suits_most(f"if(abs(number) < {_EARLIEST_UNIX_TIME}, 1, NULL)"):
        return "if(isfinite(number), number, NULL)"
    # Among dates, a small number is the stump of one.
    return _UNIX if suits_most("number") else f"if(number < {_EARLIEST_UNIX_TIME}, NULL, {_UNIX})"


def _hits(database: Database, sql: str) -> int:
    return database.value(f"SELECT count({sql}) FROM sample")


def _fitting(database: Database, dates: list[str]) -> list[str]:
    """Each of `dates` with each way of writing the time of day, if it reads some of the sample."""
    patterns = []
    for date in dict.fromkeys(dates):
        candidates = [date + clock for clock in _CLOCKS]
        if _hits(database, _by_patterns(candidates)):
            patterns += [one for one in candidates if _hits(database, _by_patterns([one]))]
    return patterns


def _choose_reading(database: Database) -> list[str]:
    """The patterns of the one reading that suits every date of numbers alone."""
    readings = [patterns for dates in _RIVALS if (patterns := _fitting(database, dates))]
    if len(readings) < 2:
        return readings[0] if readings else []
    parsed = ", ".join(f"{_by_patterns(patterns)} AS r{n}" for n, patterns in enumerate(readings))
    database.rows(f"CREATE TABLE readings AS SELECT time, {parsed} FROM events")

    def example(condition: str) -> str | None:
        return database.value(f"SELECT min(time) FROM readings WHERE {condition}")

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


def _by_given_pattern(database: Database, pattern: str) -> str:
    try:
        width = database.value("SELECT length(strftime(DATE '2000-10-10', $p))", p=pattern)
        database.value(f"SELECT {_by_patterns([pattern], literal(''))}")
    except InputError as error:
        raise InputError(f"--time-format can't be {pattern!r}: {error}") from None
    if not pattern.replace("%", "").isalpha():
        return _by_patterns([pattern])
    # A spreadsheet drops the leading zero of a date such as 0511.
    return _by_patterns([pattern], f"if(length({_TEXT}) = {width - 1}, '0', '') || {_TEXT}")


def _compact(pattern: str) -> str:
    return _if_shaped(rf"(19|20)\d{{{2 * pattern.count('%')}}}", _by_patterns([pattern]))


def _if_shaped(shape: str, sql: str) -> str:
    return f"CASE WHEN regexp_full_match({_TEXT}, '{shape}') THEN {sql} END"


def _by_patterns(patterns: list[str], text: str = _TEXT) -> str:
    if not patterns:
        return "NULL::DOUBLE"
    return f"epoch(try_strptime({text}, [{', '.join(map(literal, patterns))}]))"
