"""Logs as people export them: the same dataset as a clean one, or a message with the cause."""

import csv
import gzip
import io
import os
import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recbole_ext
from recbole_ext.errors import InputError
from tests.logs import COLUMNS, EVENTS, LOG, convert, rows

HEADER, BODY = LOG.split("\n", 1)
NUMBERED = {"user": 1, "item": "2", "behavior": 3, "time": 4}
FRAME = pd.DataFrame(EVENTS, columns=HEADER.split(","))

SAME_AS_CLEAN = {
    "clean": (LOG, {}),
    **{f"separator {mark!r}": (LOG.replace(",", mark), {}) for mark in ["\t", ";", "|", ", "]},
    "own separator": (LOG.replace(",", "::"), {"separator": "::"}),
    "spaces": (LOG.replace(",", " ").replace("a b", '"a b"'), {}),
    "bom and crlf": ("\ufeff" + LOG.replace("\n", "\r\n"), {}),
    "mixed line ends": (LOG.replace("1\n", "1\r\n").replace("2\n", "2\r"), {}),
    "title": ("Shop export\nMade by the user team, on Monday\n\n" + LOG, {}),
    "title with a column's name": ("Made by,user,admin,today\n" + LOG, {}),
    "title from a spreadsheet": ("Shop export,,,\n,,,\n" + LOG, NUMBERED),
    "empty rows": (LOG.replace("\n", "\n\n,,,\n  \n"), {}),
    "trailing separators": (HEADER + "\n" + BODY.replace("\n", ",\n"), {}),
    "all trailing separators": (LOG.replace("\n", ",\n"), {}),
    "joined files": (LOG.replace("用户", f"{HEADER}\n用户"), {}),
    "other letter case": ("USER,Item, Action ,When\n" + BODY, {}),
    "spelled behaviors": (LOG.replace("view", " VIEW ", 1).replace("view", "View"), {}),
    "coded behaviors": (
        LOG.replace("view", "1").replace("buy", "4.0"),
        {"behaviors": "1=view,4=buy"},
    ),
    "numbered": (LOG, NUMBERED),
    "numbered, unusual header": ("who,what,how,at\n" + BODY, NUMBERED),
    "no header": (BODY, NUMBERED),
    "gzip": (gzip.compress(LOG.encode()), {}),
    "gbk": (LOG.encode("gbk"), {"encoding": "gbk"}),
    "utf-16": (LOG.encode("utf-16"), {"encoding": "utf-16"}),
    "frame": (FRAME, {}),
    "parquet": (FRAME.astype({"when": int}).to_parquet(), {}),
    "typed times": (
        FRAME.assign(
            when=pd.to_datetime(FRAME.when, unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
        ),
        {},
    ),
}


@pytest.mark.parametrize(("content", "options"), SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_harmless_differences(content, options):
    report = convert(content, name="it's a [log].csv", **options)
    assert rows() == EVENTS
    assert (report.rows_read, report.events, report.dropped) == (5, 5, {})


def test_what_was_skipped_is_quoted():
    report = convert(f"Export\n\nwho,what,how,at\n{BODY}", **NUMBERED)
    assert "a title or a header: 'Export', 'who,what,how,at'" in str(report)


def test_several_files_may_differ_in_form():
    lines = BODY.splitlines(keepends=True)
    Path("day1.csv").write_text(f"{HEADER}\n{''.join(lines[:2])}", "utf-8")
    FRAME[2:].iloc[:, ::-1].to_csv("day2.csv", sep=";", index=False)
    recbole_ext.convert(["day*.csv", "day1.csv"], "dataset/out", **COLUMNS)
    assert rows() == EVENTS


texts = st.text("a1 \t\"',;|\\#=NA用\u3000", min_size=1, max_size=6).filter(str.strip)


@settings(max_examples=25)
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=8), st.sampled_from(",\t"))
def test_ids_come_back_as_they_went_in(ids, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [HEADER.split(","), *((*pair, "buy", 1) for pair in ids)]
    )
    convert(text.getvalue(), behaviors="buy")
    assert [row[:2] for row in rows()] == ids


def test_a_frames_whole_number_ids_survive_a_gap():
    report = convert(FRAME.assign(user=[7, None, 8, 9, 7], item=2**63 - 1))
    assert [row[:2] for row in rows()] == [(user, str(2**63 - 1)) for user in "7897"]
    assert report.broken[0].startswith("the data frame, row 2: no user")


def test_bytes_in_another_encoding_name_the_option():
    western = LOG.replace("用户", "José").encode("cp1252")
    for content in western, LOG.encode("utf-16"), LOG.replace("用户", "x").encode("utf-16-le"):
        with pytest.raises(InputError, match="--encoding"):
            convert(content)
    convert(western, encoding="cp1252")
    assert rows()[3][0] == "José"


def test_a_few_broken_rows_are_counted_and_listed_by_line():
    log = 'Title\n\nuser,item,action,when,note\na,b,view,1,"two\nlines"\n\n'
    log += "a,b\n,b,buy,2,\na,b,buy,3,\n\na,c,buy,soon,"
    report = convert(log)
    assert (report.rows_read, report.events, report.dropped.total()) == (5, 2, 3)
    assert [fault.partition(", in ")[0] for fault in report.broken] == [
        "log.csv, line 7: too few cells",
        "log.csv, line 8: no user",
        "log.csv, line 11: an unreadable time (see --time-format)",
    ]


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from(["", "", ",,,", "a,b,buy,1", "a,b", "a,b,buy,1,2", "a,,buy,1"]), max_size=9
    )
)
def test_line_numbers_are_those_of_the_file(lines):
    report = convert("\n".join([HEADER, *lines, BODY]), max_broken=1)
    broken = [
        n for n, line in enumerate(lines, start=2) if line.strip(",") not in ("", "a,b,buy,1")
    ]
    assert sorted(int(re.search(r"line (\d+)", fault)[1]) for fault in report.broken) == broken


def test_many_broken_rows_stop_it_unless_allowed():
    log = LOG + "x,y\n" * 4
    with pytest.raises(InputError, match=r"4 of 9 rows are broken(.|\n)*line 7(.|\n)*--max-broken"):
        convert(log)
    assert os.listdir("dataset") == []
    assert convert(log, max_broken=0.5).dropped == {"broken: too few cells": 4}


@pytest.mark.parametrize("closing", ["", '"'])
def test_stray_quotes_swallow_no_rows(closing):
    log = LOG.replace("NA,", 'NA,"').replace("a b", f"a b{closing}")
    with pytest.raises(InputError, match=r"line 3: .*--quotes=false"):
        convert(log)
    assert convert(log, quotes=False).events == 5
    assert rows()[1][1] == '"1234567890123456789'


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (LOG, {"user": "usr"}, "no column 'usr' for --user. Did you mean 'user'"),
        (LOG, {"time": 9}, "no column 9 for --time"),
        (BODY, {}, "no header, so number its columns from 1 to 4"),
        (LOG.replace("action", "User"), {"user": "USER"}, "Several columns"),
        (LOG, {"item": "user"}, "the same column"),
        (LOG, {"behaviors": None}, "--behaviors=buy,view"),
        (LOG, {"behaviors": "view,buyy"}, "Did you mean 'buy'"),
        (LOG, {"encoding": "utf-9"}, "no such encoding"),
        (LOG, {"min_user_events": 0}, "--min-user-events can't be 0"),
        (LOG, {"min_user_events": 9}, "No event is left"),
        (LOG, {"time": None, "since": "2024-01-01"}, "--since needs --time"),
        (LOG, {"since": "yesterday"}, "--since can't be 'yesterday'"),
        (LOG, {"time_format": "%Q"}, "--time-format can't be"),
        (LOG, {"sesion": "a"}, "Did you mean 'session'"),
        (LOG, {"preset": "yoochose"}, "Did you mean 'yoochoose'"),
        ("", {}, "is empty"),
        (HEADER, {}, "has no rows"),
        (b"PK\x03\x04", {}, "save it as CSV"),
        (b"PAR1 cut off", {}, "Can't read log.csv"),
        (gzip.compress(LOG.encode())[:-20], {}, "damaged gzip"),
    ],
)
def test_mistakes_name_their_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        convert(content, **options)
    assert not Path("dataset/out").exists()


@pytest.mark.skipif(os.name != "posix", reason="uses a named pipe")
def test_a_pipe_is_refused_rather_than_read_in_part():
    os.mkfifo("events.csv")
    with pytest.raises(InputError, match="is a pipe"):
        recbole_ext.convert("events.csv", "dataset/shop", user="user", item="item")
