"""Fills a report with what `events` holds."""

from typing import Any

from recbole_ext.conversion.database import Database
from recbole_ext.conversion.report import Report
from recbole_ext.errors import InputError


def count_events(
    database: Database, columns: list[str], behaviors: list[str], report: Report
) -> None:
    [(report.events, report.users, report.items)] = database.rows(
        'SELECT count(*), count(DISTINCT "user"), count(DISTINCT item) FROM events'
    )
    if "session" in columns:
        report.sessions = database.value("SELECT count(DISTINCT session) FROM events")
    if "time" in columns:
        [report.time_span] = database.rows("SELECT min(time), max(time) FROM events")
    if behaviors:
        counts = dict(database.rows("SELECT behavior, count(*) FROM events GROUP BY ALL"))
        if behaviors[-1] not in counts:
            raise InputError(f"No event of the target behavior, {behaviors[-1]!r}, is left.")
        funnel = [name for name in behaviors if name in counts and name != behaviors[-1]]
        report.behaviors = {name: counts[name] for name in [*funnel, behaviors[-1]]}


def describe_funnel(database: Database, timed: bool, rule: dict[str, Any], report: Report) -> None:
    """The conversion rates, and what the split that training will use makes of the purchases."""
    import pandas as pd  # Half a second of imports that a log of one behavior does without.

    from recbole_ext.data.split import Part, split_events

    names, pair = list(report.behaviors), 'hash("user", item)'
    # Only events on a pair that was bought matter from here on, and they are few.
    database.rows(
        f"""CREATE TABLE converted AS SELECT *, rowid AS place FROM events
        WHERE {pair} IN (SELECT {pair} FROM events WHERE behavior = $target)""",
        target=names[-1],
    )
    every, converted = (
        dict(database.rows(f"SELECT behavior, count(DISTINCT {pair}) FROM {table} GROUP BY ALL"))
        for table in ("events", "converted")
    )
    report.conversion_rates = {name: converted.get(name, 0) / every[name] for name in names[:-1]}

    query = f"""
        SELECT dense_rank() OVER (ORDER BY "user") AS "user",
               dense_rank() OVER (ORDER BY item) AS item,
               list_position($names, behavior) - 1 AS behavior{", time" if timed else ""}
        FROM converted ORDER BY place"""
    events = pd.DataFrame(database.connection.execute(query, {"names": names}).fetchnumpy())
    shape = events["user"].max() + 1, events["item"].max() + 1
    split = split_events(events, shape, len(names) - 1, rule)
    targets = split.matrix(split.purchases(Part.TEST))
    visited = targets.multiply(split.matrix(split.visits(Part.TRAIN)))
    report.test_targets = targets.nnz
    if targets.nnz:
        report.visited_share = visited.nnz / targets.nnz
    else:
        report.notes.append("The split leaves nothing to test, so it can't train. See --split.")
