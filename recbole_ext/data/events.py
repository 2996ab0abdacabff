"""Reads a dataset's `.inter` files as one table of events, and names their behaviors."""

import re
from collections import Counter
from logging import getLogger
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from recbole.config import Config

from recbole_ext.data.atomic import read_columns
from recbole_ext.data.behaviors import (
    ask_for_behaviors,
    behavior_aliases,
    canonical,
    check_present,
    listing,
)
from recbole_ext.data.header import Header, read_header
from recbole_ext.errors import InputError
from recbole_ext.settings.schema import MAX_BEHAVIORS

UNUSED = -1
"""The behavior index of an event whose behavior the settings leave out."""

_TIME_NAME = re.compile(r"time|date|^(ts|day|when)$|_at$", re.IGNORECASE)


def read_events(files: list[Path], config: Config) -> tuple[pd.DataFrame, dict[str, pa.Array]]:
    """The rows of `files` in order, and the text that each code in them stands for.

    `user`, `item` and `behavior` are codes. `time` is there if the files have times, and `part`
    is the number of the row's file. Without a behavior column, every row is an `event`.
    """
    headers = [read_header(file, config["field_separator"], config["encoding"]) for file in files]
    keys = {"user": "USER_ID_FIELD", "item": "ITEM_ID_FIELD"}
    keys |= {"behavior": "BEHAVIOR_FIELD"} if config["BEHAVIOR_FIELD"] else {}
    keys |= {"time": "TIME_FIELD"} if _has_times(headers, config["TIME_FIELD"]) else {}
    tables = []
    for part, header in enumerate(headers):
        columns = {name: _column(header, config[key], key) for name, key in keys.items()}
        # Whatever type the header declares, an id is text and a time is a number.
        header.types.update(
            {c: "float" if name == "time" else "token" for name, c in columns.items()}
        )
        ids = [column for name, column in columns.items() if name != "time"]
        table = read_columns(header, columns.values(), ids, columns.values(), _as_codes)
        table = table.rename_columns(list(columns))
        tables.append(table.append_column("part", pa.array(np.full(len(table), part, np.int8))))
    events, texts = _as_frame(pa.concat_tables(tables))
    if events.empty:
        raise InputError(f"{files[0]} has no rows.")
    if "behavior" not in events:
        events["behavior"], texts["behavior"] = np.int8(0), pa.array(["event"])
    return events, texts


def _has_times(headers: list[Header], field: str | None) -> bool:
    """Times that went unnoticed would let later events into training, so a doubt is an error."""
    if field is None or any(header.find(field) for header in headers):
        return field is not None
    for column in filter(_TIME_NAME.search, headers[0].types):
        raise InputError(
            f"{headers[0].path} has no column {field!r}, but has {column!r}. If that is the "
            f"events' time, set TIME_FIELD={column}. If not, set TIME_FIELD=None."
        )
    return False


def _as_codes(block: pa.Table) -> pa.Table:
    """A block's own dictionaries stay in the cache, and its text needn't be kept."""
    columns = (c.dictionary_encode() if c.type == pa.string() else c for c in block.columns)
    return pa.table(list(columns), block.column_names)


def _as_frame(table: pa.Table) -> tuple[pd.DataFrame, dict[str, pa.Array]]:
    columns, texts = {}, {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            encoded = column.combine_chunks()
            column, texts[name] = encoded.indices, encoded.dictionary
        columns[name] = np.array(column)
    return pd.DataFrame(columns, copy=False), texts


def _column(header: Header, name: str | None, key: str) -> str:
    column = header.find(name)
    if column is None:
        raise InputError(
            f"{header.path}, line {header.line}: there is no column {name!r}, only "
            f"{', '.join(header.types)}. Add it, or name another with the setting {key}."
        )
    return column


def index_ids(
    codes: np.ndarray, texts: pa.Array, others: pa.Array | None = None
) -> tuple[np.ndarray, list[str]]:
    """Each row's index, from 1, and the ids in index order, with any `others` among them.

    Ids are numbered in sorted order, so that an index depends neither on the order of the
    rows nor on which of them are held out.
    """
    used = np.flatnonzero(np.bincount(codes))
    if others is not None:
        texts = pa.concat_arrays([texts, others]).unique()  # The first keep their places.
        used = np.union1d(used, pc.index_in(others, texts))
    used = used[pc.sort_indices(texts.take(used))]
    indices = np.zeros(len(texts), np.int32)
    indices[used] = np.arange(1, len(used) + 1)
    return indices[codes], texts.take(used).to_pylist()


def index_behaviors(
    codes: np.ndarray, texts: pa.Array, config: Config
) -> tuple[np.ndarray, list[str]]:
    """Each row's behavior index, and the behaviors in funnel order with the target last."""
    aliases = behavior_aliases(config["behavior_values"])
    names = [aliases.get(name, name) for name in map(canonical, texts.to_pylist())]
    counts: Counter[str] = Counter()
    for name, count in zip(names, np.bincount(codes, minlength=len(names)).tolist(), strict=True):
        counts[name] += count

    behaviors = _choose_behaviors(counts, config["behaviors"], config["target_behavior"])
    if left_out := {name: count for name, count in counts.items() if name not in behaviors}:
        getLogger().warning("Not in `behaviors`, so left out: %s.", listing(Counter(left_out)))
    indices = np.array([behaviors.index(n) if n in behaviors else UNUSED for n in names], np.int8)
    return indices[codes], behaviors


def _choose_behaviors(
    counts: Counter[str], listed: list[str] | None, target: str | None
) -> list[str]:
    if listed:
        behaviors = [canonical(name) for name in listed]
    elif (target or len(counts) == 1) and len(counts) <= MAX_BEHAVIORS:
        behaviors = sorted(counts, key=lambda name: (-counts[name], name))
    else:
        raise ask_for_behaviors(counts)
    target = canonical(target) if target else behaviors[-1]
    check_present([*behaviors, target], counts)
    if target not in behaviors or len(set(behaviors)) < len(behaviors):
        raise InputError(
            f"behaviors can't be {listed}: it must name each behavior once, "
            f"and target_behavior ({target}) among them."
        )
    return [*(name for name in behaviors if name != target), target]
