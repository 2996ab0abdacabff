"""Bulk scoring on Spark. Each Python worker rebuilds the model once, from a broadcast."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from recbole_ext.errors import FieldError
from recbole_ext.serving.recommender import Recommender
from recbole_ext.serving.store import Stored

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_SCHEMA = "user string, item string, rank long, score float, popular boolean"
_ROWS_AT_ONCE = 1 << 17
_ID_TYPES = "string", "tinyint", "smallint", "int", "bigint"


@dataclass
class _Shipped:
    stored: Stored

    @cached_property
    def recommender(self) -> Recommender:
        return Recommender(self.stored)


def recommend_on_spark(
    frame: "DataFrame", run_folder: str | Path, k: int = 10, **options: Any
) -> "DataFrame":
    """The rows that `Recommender.recommend` gives, for each row of a Spark data frame.

    Args:
        frame: has the column `user`, and may have `history`: an array of items, or of structs with
            `item` and any of `behavior` and `time`. Where that is null, the stored user is scored.
        run_folder: as for `Recommender.load`. Only the driver reads it.
        options: `allow`, `deny`, `exclude` and `unknown`, as for `recommend`.
    """
    types = dict(frame.dtypes)
    if types.get("user") not in _ID_TYPES:
        found = ", ".join(f"{name} ({kind})" for name, kind in types.items())
        raise FieldError(
            "frame", f"it needs a column user of text or whole numbers, but has {found}."
        )
    if "item" in types and "history" not in types:
        raise FieldError("frame", "collect each user's events into an array column, history.")
    stored = Stored.load(run_folder)
    Recommender(stored).recommend([], k, **options)  # A wrong argument fails here, not in a task.
    shipped = frame.sparkSession.sparkContext.broadcast(_Shipped(stored))

    def score(batches: Any) -> Iterator[pd.DataFrame]:
        for batch in batches:
            # A request names each user once, so a user's second row goes in another.
            requests = [
                batch.groupby("user", dropna=False).cumcount(),
                batch.index * k // _ROWS_AT_ONCE,
            ]
            for _, rows in batch.groupby(requests):
                table = shipped.value.recommender.recommend(
                    rows["user"], k, history=_histories(rows), **options
                )
                table.attrs.clear()
                yield table

    columns = [frame["user"].cast("string").alias("user")]
    columns += [frame["history"]] if "history" in types else []
    return frame.select(*columns).mapInPandas(score, _SCHEMA)


def _histories(rows: pd.DataFrame) -> dict[str, Any] | None:
    if "history" not in rows:
        return None
    return dict(rows.dropna(subset="history").itertuples(index=False))
