"""What RecBole 1.2 needs in order to run, and to be right, on current libraries."""

import sys
import warnings
from contextlib import AbstractContextManager
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.dataset import Dataset, SequentialDataset
from recbole.evaluator import Collector
from recbole.trainer import Trainer, hyper_tuning
from recbole.utils import FeatureType

from recbole_ext.integration.patching import Function, on_model, run_within, wrap
from recbole_ext.integration.stand_ins import ray_stand_in, report

_MODELS_THAT_LOAD_CHECKPOINTS = {
    **dict.fromkeys(["ConvNCF", "NAIS", "NeuMF", "RaCT"], "general"),
    "KD_DAGFM": "context_aware",
    "S3Rec": "sequential",
}


def install() -> None:
    _repair_ray()
    _repair_numpy()
    _repair_pandas()
    _repair_scipy()
    _repair_torch()
    _repair_hyperopt()
    _repair_collector()
    _repair_report()


def _repair_ray() -> None:
    with ray_stand_in():
        quick_start = import_module("recbole.quick_start.quick_start")
    vars(quick_start)["tune"] = SimpleNamespace(report=report)


def _repair_numpy() -> None:
    # RecBole uses aliases that NumPy removed. `Config()` would restore them from other removed
    # names, and a Config that comes out of a checkpoint is never constructed.
    Config.compatibility_settings = lambda self: None
    for alias, kind in (
        ("bool", np.bool_),
        ("long", np.int_),
        ("float", np.float64),
        ("str", np.str_),
    ):
        vars(np).setdefault(alias, kind)


def _repair_pandas() -> None:
    # `frame[column].fillna(inplace=True)` changes a copy, so RecBole's gaps stay open.
    @wrap(Dataset, "_fill_nan")
    def fill_nan(original: Function, dataset: Dataset) -> None:
        for table in (getattr(dataset, name) for name in dataset.feat_name_list):
            for field in table:
                kind = dataset.field2type[field]
                if kind in (FeatureType.TOKEN, FeatureType.FLOAT):
                    filler = 0 if kind is FeatureType.TOKEN else table[field].mean()
                    table[field] = table[field].fillna(filler)
                else:
                    empty = np.array([], np.int64 if kind is FeatureType.TOKEN_SEQ else np.float64)
                    cells = [empty if isinstance(cell, float) else cell for cell in table[field]]
                    table[field] = pd.Series(cells, table.index, dtype=object)

    # `Series.agg(len)` counts the rows, where RecBole means the length of each row's list.
    aggregate = pd.Series.agg

    def aggregate_lists(series: pd.Series, func: Any = None, *args: Any, **options: Any) -> Any:
        if func is len:
            return series.map(len)
        if func is np.concatenate:
            return np.concatenate(series.to_list())
        return aggregate(series, func, *args, **options)

    old_aggregate = partial(patch.object, pd.Series, "agg", aggregate_lists)
    run_within(old_aggregate, Dataset, "__init__")
    run_within(old_aggregate, SequentialDataset, "_benchmark_presets")

    # A frame's arrays are read-only, and torch warns about each one that it is handed.
    @wrap(Dataset, "_dataframe_to_interaction")
    def to_interaction(original: Function, dataset: Dataset, table: pd.DataFrame) -> Any:
        columns = {name: SimpleNamespace(values=table[name].to_numpy(copy=True)) for name in table}
        return original(dataset, columns)


def _repair_scipy() -> None:
    # Seven graph models fill their adjacency through a private method that is gone.
    if not hasattr(sp.dok_matrix, "_update"):
        sp.dok_matrix._update = lambda matrix, entries: matrix._dict.update(entries)


def _repair_torch() -> None:
    # Importing any sequential model imports SINE, which turns on anomaly detection for the
    # whole process. That doubles the time of a backward pass.
    with torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled()):
        import_module("recbole.model.sequential_recommender")

    warnings.filterwarnings("ignore", "`torch.cuda.amp.GradScaler", FutureWarning, "recbole")

    # `torch.load` refuses the Config in a checkpoint. Only RecBole's own calls are let through.
    def trusting_checkpoints() -> AbstractContextManager[Any]:
        return patch.object(torch, "load", partial(torch.load, weights_only=False))

    run_within(trusting_checkpoints, Trainer, "resume_checkpoint", "evaluate")
    run_within(
        trusting_checkpoints, sys.modules["recbole.quick_start.quick_start"], "load_data_and_model"
    )
    for name, family in _MODELS_THAT_LOAD_CHECKPOINTS.items():
        on_model(family, name, lambda model: run_within(trusting_checkpoints, model, "__init__"))


def _repair_hyperopt() -> None:
    # Exhaustive search hands hyperopt a `RandomState`, where it needs a `Generator`.
    numpy = SimpleNamespace(random=SimpleNamespace(RandomState=np.random.default_rng))
    run_within(partial(patch.object, hyper_tuning, "np", numpy), hyper_tuning, "exhaustive_search")

    # It also gives up after ten trials without a gain, even if nobody asked it to.
    @wrap(hyper_tuning.HyperTuning, "__init__")
    def search_whole_grid(original: Function, tuner: Any, *args: Any, **options: Any) -> None:
        original(tuner, *args, **options)
        is_exhaustive = getattr(tuner.algo, "func", None) is hyper_tuning.exhaustive_search
        if is_exhaustive and "early_stop" not in options and len(args) < 9:
            tuner.early_stop_fn = None


def _repair_collector() -> None:
    # RecBole 1.2.1 calls `.cpu()` on the plain counts that metrics such as ItemCoverage need.
    @wrap(Collector, "get_data_struct")
    def get_data_struct(original: Function, collector: Collector) -> Any:
        held = collector.data_struct._data_dict
        counts = {key: held.pop(key) for key in list(held) if not torch.is_tensor(held[key])}
        struct = original(collector)
        held.update(counts)
        struct._data_dict.update(counts)
        return struct


def _repair_report() -> None:
    # To log the CPU's load, `run_recbole` sleeps for a second. The load so far needs no wait.
    so_far = psutil.cpu_percent
    at_once = partial(patch.object, psutil, "cpu_percent", lambda interval: so_far())
    run_within(at_once, sys.modules["recbole.quick_start.quick_start"], "get_environment")
