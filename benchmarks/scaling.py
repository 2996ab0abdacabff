"""Time and peak memory of every stage and model, on logs of growing size.

FOLDER keeps the logs (2 GB) and the results, so an interrupted run goes on. All of it takes about
an hour on two cores.
"""

import argparse
import json
import shutil
import time
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.processes import in_own_process
from benchmarks.synthetic import convert_log, write_log
from recbole_ext.memory import peak_rss_mb
from recbole_ext.settings.table import MODELS

LOGS = {  # Users, items and views. At 1× they are beibei's users, items and events.
    "1x": (21_716, 8000, 2_400_000),
    "3x": (65_148, 8000, 7_200_000),
    "10x": (217_160, 8000, 24_000_000),
    "million": (65_148, 1_100_000, 7_200_000),
}
Rows = list[dict[str, Any]]


def convert(log: Path, dataset: Path) -> Rows:
    import recbole_ext.conversion  # noqa: F401 - imports are not timed.

    started = time.perf_counter()
    convert_log(log, dataset)
    seconds = time.perf_counter() - started
    return [{"stage": "convert", "seconds": seconds, "cut": False, "mb": peak_rss_mb()}]


def measure(folder: Path, log: str, model: str, patience: float) -> Rows:
    raw, dataset, saved = folder / "logs" / log, folder / "data" / log, folder / "model"
    if model == "all":
        in_own_process(write_log, raw, *LOGS[log])
        return in_own_process(convert, raw, dataset)
    from benchmarks.stages import recommend, train_and_save

    rows = in_own_process(train_and_save, model, dataset, saved, patience)
    rows += in_own_process(recommend, saved, patience)
    shutil.rmtree(saved)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--logs", nargs="+", default=list(LOGS), choices=LOGS)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--patience", type=float, default=5, help="seconds until a stage is cut")
    given = parser.parse_args()
    results = given.folder / "results"
    results.mkdir(parents=True, exist_ok=True)
    for model in "all", *given.models:  # A model's sizes follow one another, as the speed drifts.
        for log in given.logs:
            if not (path := results / f"{model}-{log}.json").exists():
                rows = measure(given.folder, log, model, given.patience)
                path.write_text(json.dumps([row | {"model": model, "log": log} for row in rows]))

    from benchmarks.scaling_report import plot, tables

    frame = pd.concat(pd.DataFrame(json.loads(path.read_text())) for path in results.iterdir())
    print(tables(frame))
    plot(frame, given.folder / "scaling.png")


if __name__ == "__main__":
    main()
