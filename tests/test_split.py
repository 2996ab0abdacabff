"""The protocol, against a reading of it one user at a time."""

import numpy as np
import pandas as pd
from hypothesis import assume, given
from hypothesis import strategies as st

from recbole_ext.data.split import Part, split_events

BUY = 2
# Few distinct times, one second apart at a size where float32 can't tell them apart.
times = st.integers(0, 6).map(lambda second: 1_800_000_000.0 + second)
events = st.tuples(st.integers(1, 2), st.integers(1, 6), st.sampled_from([0, 1, BUY, BUY]), times)


def split(rows, rule, parts=None, timed=True):
    table = pd.DataFrame(rows, columns=["user", "item", "behavior", "time"])
    table["part"] = np.array(parts or [0] * len(rows), np.int8)
    return split_events(table if timed else table.drop(columns="time"), (3, 7), BUY, rule)


def triples(result, chosen):
    return set(zip(result.user[chosen], result.item[chosen], result.behavior[chosen], strict=True))


def known(result, through):
    return set().union(*(triples(result, result.known(through, k)) for k in range(3)))


def earliest(rows):
    merged = {}
    for row in rows:
        merged.setdefault(row[:3], row)
    return list(merged.values())


@given(st.lists(events, min_size=10, max_size=40), st.booleans())
def test_leave_one_out(rows, timed):
    expected = {name: set() for name in ("valid", "test", "train", "refit")}
    merged = earliest(sorted(rows, key=lambda row: row[3]) if timed else rows)
    for user in 1, 2:
        own = [row for row in merged if row[0] == user]
        purchases = [row for row in own if row[2] == BUY]
        held_out = purchases[-2:] if len(purchases) >= 3 else []
        for name, row in zip(("valid", "test"), held_out, strict=False):
            expected[name].add(row[:3])
        for name, hidden in ("train", held_out), ("refit", held_out[1:]):
            cut = hidden[0][3] if hidden and timed else np.inf
            expected[name] |= {row[:3] for row in own if row not in hidden and row[3] < cut}

    result = split(rows, {"LS": "valid_and_test"}, timed=timed)
    assert triples(result, result.purchases(Part.VALID)) == expected["valid"]
    assert triples(result, result.purchases(Part.TEST)) == expected["test"]
    assert known(result, Part.TRAIN) == expected["train"]
    assert known(result, Part.VALID) == expected["refit"]
    assert known(result, Part.TEST) == {row[:3] for row in rows}
    bought = {row[:3] for row in rows if row[2] == BUY}
    assert triples(result, result.purchases_before(Part.TEST)) == bought - expected["test"]


@given(st.lists(events, min_size=10, max_size=30), st.randoms())
def test_presplit_files_with_times_leak_nothing_later(rows, random):
    parts = sorted(random.choice([0, 0, 0, 1, 2]) for _ in rows)
    in_files = [(*row, part) for row, part in zip(rows, parts, strict=True)]
    merged = earliest(sorted(in_files, key=lambda row: row[3]))
    result = split(rows, None, parts)

    for through in Part.TRAIN, Part.VALID:
        targets = [row for row in merged if row[2] == BUY and row[4] > through]
        allowed = {
            row[:3]
            for row in merged
            if row[4] <= through and all(row[3] < t[3] for t in targets if t[0] == row[0])
        }
        assert known(result, through) == allowed
    for part in Part.VALID, Part.TEST:
        targets = {row[:3] for row in merged if row[2] == BUY and row[4] == part}
        assert triples(result, result.purchases(part)) == targets


@given(st.lists(events, min_size=10, max_size=40), times, st.integers(1, 3), st.booleans())
def test_nothing_from_a_cut_on_reaches_training(rows, start, length, by_shares):
    merged = earliest(sorted(rows, key=lambda row: row[3]))
    bought_at = [row[3] for row in merged if row[2] == BUY]
    assume(bought_at)
    cuts = (
        [bought_at[len(bought_at) * tenths // 10] for tenths in (6, 8)]
        if by_shares
        else [start, start + length]
    )
    result = split(rows, {"TS": [0.6, 0.2, 0.2]} if by_shares else {"cuts": cuts})

    for through, cut in zip((Part.TRAIN, Part.VALID), cuts, strict=True):
        assert known(result, through) == {row[:3] for row in rows if row[3] < cut}
    for part, (first, end) in (Part.VALID, cuts), (Part.TEST, (cuts[1], np.inf)):
        targets = {row[:3] for row in merged if row[2] == BUY and first <= row[3] < end}
        assert triples(result, result.purchases(part)) == targets
