"""An atomic file as the table that RecBole's `Dataset` works on."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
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
        kind, values, length = FeatureType(header.types[field]), table[field].to_pandas(), 1
        if kind is FeatureType.TOKEN:
            values = values.astype(object)
        elif kind is not FeatureType.FLOAT:
            limit = (config["seq_len"] or {}).get(field)
            dtype = float if kind is FeatureType.FLOAT_SEQ else str
            cells = (
                text.split(config["seq_separator"]) for text in values.astype(object).fillna("")
            )
            lists = [np.array(list(filter(None, cell))[:limit], dtype) for cell in cells]
            values, length = pd.Series(lists, dtype=object), max(map(len, lists), default=0)
        features[field] = values
        if source != "link":  # A link file only pairs the fields of two other files.
            dataset.set_field_property(field, kind, source, length)
            if kind in (FeatureType.FLOAT, FeatureType.FLOAT_SEQ):
                dataset.field2bucketnum[field] = 2
    return pd.DataFrame(features)
