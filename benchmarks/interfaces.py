"""Every model through every interface, start-up included, on two logs that nothing was tuned on.

Each cell is a fresh process. A run is one epoch of each phase with its validation, and the test.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path
from statistics import median

from tabulate import tabulate

from benchmarks.processes import serving
from benchmarks.synthetic import convert_log, write_log
from recbole_ext.settings.table import MODELS

LOGS = {"small": (400, 1500, 20_000), "large": (12_000, 30_000, 600_000)}
"""Users, items and views."""
RUN_PY = Path(__file__).parents[1] / "run.py"
REQUESTS = 30

_RECBOLE = """
import sys, recbole_ext
from recbole.quick_start import run_recbole
run_recbole(sys.argv[1], "shop", config_dict={"epochs": 1, "show_progress": False})
"""
_PYTHON = """
import json, sys, time
from recbole_ext import Recommender
recommender = Recommender.load("run")
users, times = recommender.users[: int(sys.argv[1])], [time.time()]
for user in users:
    recommender.recommend(user)
    times.append(time.time())
print(json.dumps([users, times]))
"""


def python(folder: Path, *arguments: object) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=folder, text=True, capture_output=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, done.stdout


def request(connection: HTTPConnection, user: str) -> float:
    started = time.perf_counter()
    connection.request("GET", f"/recommend?user={user}")
    if len(json.load(connection.getresponse())["results"]) != 10:
        sys.exit(f"{user} got no top 10.")
    return time.perf_counter() - started


def measure(model: str, dataset: Path) -> list[float]:
    """Seconds for the two runs; then seconds to the first answer, and ms for each later one."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "dataset").symlink_to(dataset.parent)
        flags = f"--model={model}", "--dataset=shop", "--epochs=1", "--output_dir=run"
        figures = [python(folder, RUN_PY, *flags)[0], python(folder, "-c", _RECBOLE, model)[0]]

        started = time.time()
        users, times = json.loads(python(folder, "-c", _PYTHON, REQUESTS)[1])
        waits = [later - earlier for earlier, later in pairwise(times[1:])]
        figures += [times[1] - started, 1000 * median(waits)]

        started = time.time()
        with serving(folder / "run") as port:
            connection = HTTPConnection("127.0.0.1", port)
            request(connection, users[0])
            figures.append(time.time() - started)
            return [*figures, 1000 * median(request(connection, user) for user in users[1:])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", nargs="+", default=list(LOGS), choices=LOGS)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    given = parser.parse_args()
    headers = (
        "run.py, s",
        "run_recbole, s",
        "Python: first, s",
        "then, ms",
        "HTTP: first, s",
        "then, ms",
    )
    for log in given.logs:
        with tempfile.TemporaryDirectory() as name:
            write_log(Path(name), *LOGS[log], seed=7)
            convert_log(Path(name), dataset := Path(name, "dataset", "shop"))
            rows = [[model, *measure(model, dataset)] for model in given.models]
        print(f"\n{tabulate(rows, [log, *headers], 'github', floatfmt='.1f')}", flush=True)


if __name__ == "__main__":
    main()
