"""Converting a click log and loading it for training, against pandas and RecBole alone.

The log is tab-separated, with the columns user_id, session_id, item_id and timestamp_ms.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tabulate import tabulate

import recbole_ext
from benchmarks.processes import in_own_process
from recbole_ext.memory import peak_rss_mb

COLUMNS = {"user": "user_id", "session": "session_id", "item": "item_id", "time": "timestamp_ms"}
Work = Callable[[], object]


def read_csv(log: Path, dtype: type | None) -> Work:
    import pandas as pd

    return lambda: pd.read_csv(log, sep="\t", dtype=dtype)


def convert(log: Path, out: Path) -> Work:
    function = recbole_ext.convert
    return lambda: function(log, out, overwrite=True, **COLUMNS)


def load(model: str, dataset: Path, is_stock: bool) -> Work:
    """From the atomic file to the three loaders, leaving one out by time."""
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.data.dataset import Dataset

    del sys.argv[1:]
    settings: dict[str, Any] = {"data_path": str(dataset.parent), "MAX_ITEM_LIST_LENGTH": 20}
    if is_stock:
        Dataset._load_feat = Dataset._load_feat.__wrapped__
        split = {"split": {"LS": "valid_and_test"}, "order": "TO"}
        settings |= {"protocol": False, "eval_args": split}
    config = Config(model, dataset.name, config_dict=settings)
    return lambda: data_preparation(config, create_dataset(config))


def measure(prepare: Callable[..., Work], *arguments: Any) -> tuple[float, int]:
    work = prepare(*arguments)
    started = time.perf_counter()
    work()
    return time.perf_counter() - started, peak_rss_mb()


def median_of(*job: Any, rounds: int = 1) -> tuple[float, int]:
    """The median seconds, imports aside, and that process's peak memory, imports included."""
    results = []
    for _ in range(rounds):
        results.append(in_own_process(measure, *job))
    return sorted(results)[rounds // 2]


def tenfold(log: Path, path: Path) -> Path:
    """Ten copies of the log, each with users and sessions of its own."""
    header, *lines = log.read_text().splitlines(keepends=True)
    with path.open("w") as file:
        file.write(header)
        for copy in range(10):
            file.writelines(f"{copy}-" + line.replace("\t", f"\t{copy}-", 1) for line in lines)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    log = parser.parse_args().log
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "clicks")
        rows = {
            "pandas.read_csv": median_of(read_csv, log, None, rounds=5),
            "pandas.read_csv, as text": median_of(read_csv, log, str, rounds=5),
            "convert": median_of(convert, log, out, rounds=5),
            "convert, 10× the rows": median_of(
                convert, tenfold(log, Path(folder, "large.tsv")), Path(folder, "large")
            ),
        }
        for model in "BPR", "SASRec":
            rows[f"load for {model}"] = median_of(load, model, out, False, rounds=3)
            rows[f"load for {model}, RecBole alone"] = median_of(load, model, out, True)
    print(
        tabulate(
            [(name, *row) for name, row in rows.items()], ["", "seconds", "peak MB"], floatfmt=".3g"
        )
    )


if __name__ == "__main__":
    main()
