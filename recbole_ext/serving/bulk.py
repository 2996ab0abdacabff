"""Streams many users' recommendations to CSV or Parquet."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from recbole_ext.data.header import open_text
from recbole_ext.errors import InputError
from recbole_ext.serving.recommender import Recommender

_ROWS_AT_ONCE = 1 << 17
_SCHEMA = pa.schema(
    {
        "user": pa.string(),
        "item": pa.string(),
        "rank": pa.int32(),
        "score": pa.float32(),
        "popular": pa.bool_(),
    }
)
_HEADING = re.compile(r"(users?|customers?|sessions?|items?|sku)?[ _-]?(ids?)?(:token)?", re.I)


def write_recommendations(
    recommender: Recommender,
    users: Iterable[str],
    k: int,
    file: BinaryIO,
    as_parquet: bool,
    **options: Any,
) -> int:
    """Returns how many of the users got popular items. `options` are those of `recommend`."""
    kind = pyarrow.parquet.ParquetWriter if as_parquet else pyarrow.csv.CSVWriter
    pending, n_popular = iter(users), 0
    with kind(file, _SCHEMA) as writer:
        while chunk := list(islice(pending, _ROWS_AT_ONCE // k + 1)):
            frame = recommender.recommend(chunk, k, **options)
            n_popular += int((frame["popular"] & (frame["rank"] == 1)).sum())
            columns = {
                field.name: pa.array(frame[field.name]).cast(field.type) for field in _SCHEMA
            }
            if not as_parquet:
                columns |= {name: _as_plain_text(columns[name]) for name in ("user", "item")}
            writer.write_table(pa.table(columns, _SCHEMA))
    return n_popular


def _as_plain_text(ids: pa.Array) -> pa.Array:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = pc.match_substring_regex(ids, r"^(\s*[=+\-@]|[\t\r])")
    is_number = pc.match_substring_regex(ids, r"^-\d+$")
    marked = pc.binary_join_element_wise("'", ids, "")
    return pc.if_else(pc.and_not(is_formula, is_number), marked, ids)


def read_ids(path: Path, known: Collection[str], encoding: str) -> Iterator[str]:
    """One id a line, as typed or as a spreadsheet saves one column. A heading is skipped."""
    with open_text(path, encoding) as file:
        lines = enumerate((line.lstrip("\ufeff").strip() for line in file), start=1)
        cells = (text if text in known else _only_cell(text, path, n) for n, text in lines)
        for place, text in enumerate(filter(None, cells)):
            if place or text in known or not _HEADING.fullmatch(text):
                yield text


def _only_cell(line: str, path: Path, number: int) -> str:
    cell = line.strip(",;\t ")
    if re.fullmatch('"([^"]|"")*"', cell):
        return cell[1:-1].replace('""', '"').strip()
    if re.search("[,;\t]", cell):
        raise InputError(f"{path}, line {number} has several columns. Give one id a line.")
    return cell
