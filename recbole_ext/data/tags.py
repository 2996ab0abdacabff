"""The `.item` file's ids and tags. RecBole would pad every item to the longest list of tags."""

from logging import getLogger
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from recbole.config import Config

from recbole_ext.data.atomic import read_columns
from recbole_ext.data.header import Header, read_header
from recbole_ext.errors import InputError


def listed_items(path: Path, config: Config) -> pa.Array:
    """The ids in the file, if there is one."""
    if not path.exists():
        return pa.array([], pa.string())
    return _read(read_header(path, config["field_separator"], config["encoding"]), config)[0]


def read_tags(path: Path, config: Config, ids: np.ndarray) -> sp.csr_array:
    """Items × tags, with a row for each of `ids`. Letter case doesn't tell tags apart."""
    field = config["TAG_FIELD"]
    if field is not None and (path.exists() or field != "auto"):
        header = read_header(path, config["field_separator"], config["encoding"])
        if column := _tag_column(header, field, config["ITEM_ID_FIELD"]):
            items, cells = _read(header, config, column)
            rows = pc.index_in(items, pa.array(ids, pa.string())).fill_null(0).to_numpy()
            if header.types[column] == "token_seq":
                lists = pc.split_pattern(cells, config["seq_separator"])
                rows, cells = rows[pc.list_parent_indices(lists)], lists.flatten()
            tags = pc.utf8_lower(pc.utf8_trim_whitespace(cells.fill_null("")))
            kept = np.asarray(pc.not_equal(tags, "")) & (rows > 0)
            codes = pc.rank(tags.filter(kept), tiebreaker="dense").to_numpy().astype(np.int32) - 1
            shape = len(ids), codes.max(initial=-1) + 1
            return sp.csr_array((np.ones(len(codes), bool), (rows[kept], codes)), shape)
    if field is not None:
        getLogger().warning("%s has no tag column, so co-occurrence alone is used.", path)
    return sp.csr_array((len(ids), 0), dtype=bool)


def _tag_column(header: Header, field: str, id_field: str) -> str | None:
    candidates = {
        name: kind
        for name, kind in header.types.items()
        if kind.startswith("token") and name != header.find(id_field)
    }
    named = header.find("tags" if field == "auto" else field)
    if named in candidates:
        return named
    lists = [name for name in candidates if candidates[name] == "token_seq"] or list(candidates)
    if field == "auto" and len(lists) <= 1:
        return next(iter(lists), None)
    raise InputError(
        f"TAG_FIELD can't be {field!r}: name the column of {header.path} that holds the tags "
        f"({', '.join(candidates) or 'it has no token column'}), or None."
    )


def _read(header: Header, config: Config, *others: str) -> list[pa.Array]:
    """The ids, then the other columns."""
    ids = header.find(config["ITEM_ID_FIELD"])
    if ids is None:
        raise InputError(f"{header.path} has no column {config['ITEM_ID_FIELD']!r}.")
    header.types[ids] = "token"
    table = read_columns(header, [ids, *others], ids=[ids], required=[ids])
    return [column.combine_chunks() for column in table.columns]
