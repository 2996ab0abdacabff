"""An atomic file as the table that RecBole's `Dataset` works on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from recbole.data.dataset import Dataset
from recbole.utils import FeatureType

from recbole_ext.data.atomic import read_columns
from recbole_ext.data.header import read_header


def load_features(dataset: Dataset, filepath: str, source: Any) -> pd.DataFrame | None:
    """The columns that `load_col` and `unload_col` select, registered with `dataset`."""
    config = dataset.config
    wanted, unwanted = dataset._get_load_and_unload_col(source)
    if wanted == set():
        return None
    header = read_header(Path(filepath), config["field_separator"], config["encoding"])
    fields = [
        field
        for field in header.types
        if (wanted is None or field in wanted) and field not in (unwanted or ())
    ]
    if not fields:
        dataset.logger.warning("No column of %s is loaded.", filepath)
        return None

    table = read_columns(header, fields, ids=[dataset.uid_field, dataset.iid_field])
    features = {}
    for field in fields:
        kind, length = FeatureType(header.types[field]), 1
        if kind is FeatureType.TOKEN:
            values = table[field].to_pandas().astype(object)
        elif kind is FeatureType.FLOAT:
            values = table[field].to_pandas()
        else:
            limit = (config["seq_len"] or {}).get(field)
            lists = _split_lists(table[field].combine_chunks(), config["seq_separator"], limit)
            if kind is FeatureType.FLOAT_SEQ:
                lists = [cell.astype(float) for cell in lists]
            values, length = pd.Series(lists, dtype=object), max(map(len, lists), default=0)
        features[field] = values
        if source != "link":  # A link file only pairs the fields of two other files.
            dataset.set_field_property(field, kind, source, length)
            if kind in (FeatureType.FLOAT, FeatureType.FLOAT_SEQ):
                dataset.field2bucketnum[field] = 2
    return pd.DataFrame(features)


def _split_lists(cells: pa.Array, separator: str, limit: int | None) -> list[np.ndarray]:
    """The first `limit` of each cell's parts that are not empty."""
    lists = pc.split_pattern(cells.fill_null(""), separator)
    is_part = pc.not_equal(parts := lists.flatten(), "")
    offsets = np.append(0, np.cumsum(np.asarray(is_part)))[lists.offsets]
    lists = pa.ListArray.from_arrays(offsets, parts.filter(is_part))
    return list(pc.list_slice(lists, 0, limit).to_numpy(zero_copy_only=False))


def padded_tokens(lists: Sequence[np.ndarray], limit: int) -> torch.Tensor:
    """The first `limit` tokens of each list, as [lists, longest] padded with 0."""
    lengths = np.fromiter(map(len, lists), int, len(lists))
    places = np.arange(min(lengths.max(), limit))
    is_token = places < lengths[:, None]
    table = np.zeros(is_token.shape, np.int64)
    starts = lengths.cumsum() - lengths
    table[is_token] = np.concatenate(lists)[(starts[:, None] + places)[is_token]]
    return torch.from_numpy(table)
