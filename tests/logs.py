"""One small log, and ways to convert it and read the result."""

from pathlib import Path

import pandas as pd

import recbole_ext
from recbole_ext.data.atomic import read_columns
from recbole_ext.data.header import read_header

COLUMNS = {
    "user": "user",
    "item": "item",
    "behavior": "action",
    "behaviors": "view,buy",
    "time": "when",
}
LOG = """\
user,item,action,when
007,1e5,view,1700000000
NA,1234567890123456789,view,1700000001
007,1e5,buy,1700000002
用户,a b,buy,1700000003
007,1e5,buy,1700000004
"""
EVENTS = [(*row[:3], float(row[3])) for row in (line.split(",") for line in LOG.splitlines()[1:])]


def convert(content, name="log.csv", **options):
    """Convert text, bytes or a frame into dataset/out."""
    if not isinstance(content, pd.DataFrame):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        content = name
    return recbole_ext.convert(content, "dataset/out", **COLUMNS | {"overwrite": True} | options)


def rows(suffix="inter"):
    """The rows of one of dataset/out's files, as training reads them."""
    header = read_header(Path(f"dataset/out/out.{suffix}"), "\t", None)
    table = read_columns(header, header.types, ids=["user_id", "item_id", "session_id"])
    return [tuple(row.values()) for row in table.to_pylist()]
