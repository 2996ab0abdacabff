"""What the benchmarks share: arguments, data, the clock and the table."""

import argparse
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any

import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import init_seed
from tabulate import tabulate

from recbole_ext.allocator import reusing_memory
from recbole_ext.integration.seams import tidy_trainers
from recbole_ext.training.trainer import Trainer

_FOR_GOOD = ExitStack()
_SCRATCH = tempfile.TemporaryDirectory()


def parse(description: str | None, *datasets: str, **options: str) -> argparse.Namespace:
    """The datasets and `options` on the command line, with these as their defaults."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("datasets", nargs="*", default=list(datasets))
    for name, default in ({"data_path": "dataset"} | options).items():
        parser.add_argument(f"--{name}", default=default)
    parser.add_argument(
        "--reuse_memory", action="store_true", help="keep freed memory as a fit does, peers too"
    )
    arguments = parser.parse_args()
    if arguments.reuse_memory:
        _FOR_GOOD.enter_context(reusing_memory())
    del sys.argv[1:]  # RecBole's Config would read them as well.
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "recbole"))
    print(f"{platform.machine()}, {torch.get_num_threads()} threads, {libraries}")
    return arguments


def load(model: str, dataset: str, data_path: str, **settings: Any) -> tuple[Config, Any, Any, Any]:
    """The config and its three loaders."""
    settings |= {"data_path": data_path, "checkpoint_dir": _SCRATCH.name, "use_gpu": False}
    config = Config(model, dataset, config_dict=settings)
    init_seed(config["seed"], True)
    return config, *data_preparation(config, create_dataset(config))


def each_dataset(description: str | None) -> Iterator[tuple[Config, Any, Any, Any]]:
    """What `load` gives, for the model and each multi-behavior dataset on the command line."""
    arguments = parse(description, "taobao", "beibei", model="TSL_MBR")
    with tidy_trainers():
        for name in arguments.datasets:
            yield load(arguments.model, name, arguments.data_path)


def trainer_of(config: Config, train: Any) -> Trainer:
    with tidy_trainers():
        return Trainer(config, config.model_class(config, train.dataset))


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def report(title: str, ours: float, peers: dict[str, float]) -> None:
    rows = [
        (name, time, f"{time / ours:.1f}×") for name, time in {"recbole_ext": ours, **peers}.items()
    ]
    print(f"\n{tabulate(rows, [title, 'seconds', 'ratio'], floatfmt='.3g')}", flush=True)
