"""Streams many users' recommendations to CSV or Parquet."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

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
