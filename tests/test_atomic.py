"""Atomic files as people save them: read right, or refused with the file and the line."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recbole_ext.data import atomic
from recbole_ext.data.header import read_header
from recbole_ext.errors import InputError

HEADER = "user_id:token\titem_id:token\ttimestamp:float\n"
CLEAN = HEADER + "007\t1e5\t1800000001\nNA\tnull\t1800000002\n用户\tNone\t3.5\n"
ROWS = [("007", "1e5", 1800000001), ("NA", "null", 1800000002), ("用户", "None", 3.5)]


def read(content, encoding=None, required=("user_id", "item_id")):
    path = Path("a.inter")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    header = read_header(path, "\t", encoding)
    table = atomic.read_columns(header, header.types, ["user_id", "item_id"], required)
    return [tuple(row.values()) for row in table.to_pylist()]


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "no final newline": CLEAN.rstrip(),
    "trailing tab on rows": HEADER + CLEAN.removeprefix(HEADER).replace("\n", "\t\n"),
    "trailing tab on one row": CLEAN.replace("02\n", "02\t\t\n"),
    "trailing tab everywhere": CLEAN.replace("\n", "\t\n"),
    "commas": CLEAN.replace("\t", ","),
    "semicolons": CLEAN.replace("\t", ";"),
    "padded": CLEAN.replace("\t", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n\t\t\n"),
    "title": "Export: January\n\n" + CLEAN,
    "joined files": CLEAN.replace("用户", HEADER + "用户"),
    "all quoted": each_line(lambda line: '"' + line.replace("\t", '"\t"') + '"'),
    "types in capitals": CLEAN.replace("token", "TOKEN"),
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_harmless_differences(content):
    assert read(content) == ROWS


def test_stray_quotes_swallow_nothing():
    rows = read(HEADER + 'a\t"5 inch\t1\nb\tc\t2\nd\t7 inch"\t3\n"e\tf"\t4\n')
    assert rows == [("a", '"5 inch', 1), ("b", "c", 2), ("d", '7 inch"', 3), ('"e', 'f"', 4)]


@given(st.lists(st.tuples(*2 * [st.text('ab"\t ,é', min_size=1, max_size=5)]), min_size=1))
def test_quoted_ids_come_back_as_they_went_in(rows):
    quoted = (['"' + cell.replace('"', '""') + '"' for cell in row] for row in rows)
    content = HEADER + "".join(f"{user}\t{item}\t1\n" for user, item in quoted)
    assert read(content) == [(*row, 1) for row in rows]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a\tb\t1\tsurplus", "more fields"),
        ("a", "item_id has no value"),
        ("\tb\t1", "user_id has no value"),
        ("a\tb\t2024-01-31", "'2024-01-31' is not a number"),
        ('a\t"two\nlines"\t1', "can't span lines"),
    ],
)
def test_a_broken_row_is_refused_with_its_line(row, cause, monkeypatch):
    monkeypatch.setattr(atomic, "_BLOCK_CHARACTERS", 10)
    with pytest.raises(InputError, match=rf"a\.inter, line 6: .*{cause}"):
        read(f"{CLEAN}\n{row}\nc\td\t2\n")


@pytest.mark.parametrize(
    "header", ["user_id\titem_id", "user_id:int\titem_id:int", "a:token\ta:token"]
)
def test_a_wrong_header_is_refused_with_its_line(header):
    with pytest.raises(InputError, match=r"a\.inter, line 1"):
        read(f"{header}\n1\t2\n")


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_must_be_named(encoding):
    assert read(CLEAN.encode(encoding), encoding) == ROWS
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode(encoding))


def test_na_is_a_missing_value_outside_the_ids():
    assert read("user_id:token\tcity:token\nNA\tNA\nb\n", required=()) == [
        ("NA", None),
        ("b", None),
    ]
