"""Chooses the rows of `events` to keep, and cuts them into sessions."""

from collections import Counter

from recbole_ext.conversion.database import Database
from recbole_ext.conversion.options import Options, flag
from recbole_ext.conversion.report import Report
from recbole_ext.conversion.times import parse_time
from recbole_ext.data.behaviors import ask_for_behaviors, canonical, check_present
from recbole_ext.errors import InputError

_MOST_SPELLINGS = 10_000


def prepare(
    database: Database, options: Options, behaviors_must_occur: bool, report: Report
) -> None:
    """Afterwards `events` has a `user` column, and its behaviors go by their given names."""
    if options.user is None:
        database.rows('ALTER TABLE events RENAME session TO "user"')
    if options.behavior is not None:
        _keep_listed_behaviors(database, options.behaviors, behaviors_must_occur, report)
    for name, comparison in ("since", "<"), ("before", ">="):
        if limit := getattr(options, name):
            seconds = parse_time(database, flag(name), limit)
            dropped = database.value(
                f"DELETE FROM events WHERE time {comparison} $limit", limit=seconds
            )
            report.dropped[f"outside {flag(name)}={limit}"] += dropped
    _keep_active(
        database, {"user": options.min_user_events, "item": options.min_item_events}, report
    )
    report.dropped = +report.dropped
    if not database.value("SELECT count(*) FROM events"):
        causes = "".join(f"\n  {count:,} {cause}" for cause, count in report.dropped.items())
        raise InputError(f"No event is left of {report.rows_read:,} rows.{causes}")
    if options.session_gap:
        has_sessions = options.user is not None and options.session is not None
        _cut_sessions(database, options.session_gap * 60, has_sessions)


def _keep_listed_behaviors(
    database: Database, names: dict[str, str] | None, must_occur: bool, report: Report
) -> None:
    spellings = dict(
        database.rows(f"SELECT behavior, count(*) FROM events GROUP BY ALL LIMIT {_MOST_SPELLINGS}")
    )
    if len(spellings) == _MOST_SPELLINGS:
        raise InputError(
            f"The --behavior column has {_MOST_SPELLINGS:,} values or more. Is it the right one?"
        )
    counts: Counter[str] = Counter()
    for spelling, count in sorted(spellings.items()):
        counts[canonical(spelling)] += count
    if not names:
        raise ask_for_behaviors(counts)
    check_present(names if must_occur else list(names)[-1:], counts)
    report.dropped.update(
        {f"behavior {n!r} is not listed": c for n, c in counts.items() if n not in names}
    )

    renamed = [names.get(canonical(spelling)) for spelling in spellings]
    update = "UPDATE events SET behavior = list_extract($new, list_position($old, behavior))"
    database.rows(update, old=list(spellings), new=renamed)
    database.rows("DELETE FROM events WHERE behavior IS NULL")


def _keep_active(database: Database, minimums: dict[str, int], report: Report) -> None:
    """Dropping users can leave an item with too few events, so repeat until nothing changes."""
    dropped = True
    while dropped:
        dropped = False
        for column, minimum in minimums.items():
            if minimum > 1:
                rare = f'SELECT "{column}" FROM events GROUP BY ALL HAVING count(*) < {minimum}'
                count = database.value(f'DELETE FROM events WHERE "{column}" IN ({rare})')
                report.dropped[f"{column} has fewer than {minimum} events"] += count
                dropped |= count > 0


def _cut_sessions(database: Database, gap: float, has_sessions: bool) -> None:
    """A session is named after its user, or the session that it is cut from, and its number."""
    key = "session" if has_sessions else '"user"'
    window = f"(PARTITION BY {key} ORDER BY time, place)"
    database.rows(
        f"""CREATE OR REPLACE TABLE events AS
        SELECT * EXCLUDE (place, is_start{", session" if has_sessions else ""}),
               {key} || '#' || sum(is_start) OVER {window} AS session
        FROM (
            SELECT *, coalesce(time - lag(time) OVER {window} > $gap, true)::INT AS is_start
            FROM (SELECT *, rowid AS place FROM events)
        ) ORDER BY place""",
        gap=gap,
    )
