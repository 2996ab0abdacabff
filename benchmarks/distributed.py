"""An epoch and the test in two torchrun processes, against one process with one thread or two.

torchrun listens on every interface, so give it a network of its own:

unshare -rn sh -c 'ip link set lo up && python -m benchmarks.distributed'
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from statistics import median

from tabulate import tabulate

from benchmarks.interfaces import LOGS, RUN_PY, python
from benchmarks.synthetic import convert_log, write_log

PAPERS = ["TSL_MBR", "ABD_MBR", "RAGGNN", "BDSN", "COIR"]
TORCHRUN = ["-m", "torch.distributed.run", "--master_addr=127.0.0.1", "--nproc_per_node=2"]
WAYS = {"one thread": ([], 1), "two threads": ([], 2), "two processes": (TORCHRUN, 1)}
"""The launcher, and the threads of each process."""
ROUNDS = 3


def measure(model: str, way: str, folder: Path) -> tuple[float, float]:
    launcher, threads = WAYS[way]
    os.environ["OMP_NUM_THREADS"] = str(threads)
    with tempfile.TemporaryDirectory() as run:
        flags = f"--model={model}", "--dataset=shop", "--epochs=1", f"--output_dir={run}"
        python(folder, *launcher, RUN_PY, *flags)
        timing = json.loads(Path(run, "result.json").read_text())["timing"]
    return timing["train_epoch"], timing["evaluate"]


def summary(rounds: tuple[tuple[float, float], ...]) -> str:
    return " / ".join(f"{median(times):.2f}" for times in zip(*rounds, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description="Seconds for an epoch / for the test.")
    parser.add_argument("models", nargs="*", default=PAPERS)
    models, rows = parser.parse_args().models, []
    with tempfile.TemporaryDirectory() as name:
        write_log(folder := Path(name), *LOGS["large"], seed=7)
        convert_log(folder, folder / "dataset" / "shop")
        for model in models:
            rounds = [[measure(model, way, folder) for way in WAYS] for _ in range(ROUNDS)]
            rows.append([model, *map(summary, zip(*rounds, strict=True))])
    print(tabulate(rows, ["epoch / test, s", *WAYS], "github"))


if __name__ == "__main__":
    main()
