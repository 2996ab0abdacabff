"""What the benchmarks share: arguments, data, the clock and the table."""

import argparse
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import init_seed
from tabulate import tabulate

from recbole_ext.integration.seams import tidy_trainers


def each_dataset(description: str | None) -> Iterator[tuple[Config, Any, Any, Any]]:
    """TSL_MBR's config and its three loaders, for each dataset on the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("datasets", nargs="*", default=["taobao", "beibei"])
    parser.add_argument("--data_path", default="dataset")
    arguments = parser.parse_args()
    del sys.argv[1:]  # RecBole's Config would read them as well.

    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "recbole"))
    print(f"{platform.machine()}, {torch.get_num_threads()} threads, {libraries}")
    with tempfile.TemporaryDirectory() as folder, tidy_trainers():
        for name in arguments.datasets:
            settings = {
                "data_path": arguments.data_path,
                "checkpoint_dir": folder,
                "use_gpu": False,
            }
            config = Config("TSL_MBR", name, config_dict=settings)
            init_seed(config["seed"], True)
            yield config, *data_preparation(config, create_dataset(config))


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def report(title: str, ours: float, peers: dict[str, float]) -> None:
    rows = [
        (name, time, f"{time / ours:.1f}×") for name, time in {"recbole_ext": ours, **peers}.items()
    ]
    print(f"\n{tabulate(rows, [title, 'seconds', 'ratio'], floatfmt='.3g')}", flush=True)
