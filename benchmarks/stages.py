"""The time and peak memory of each stage, from a dataset's files to recommendations. Linux only."""

import gc
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.common import load, trainer_of
from recbole_ext import Recommender
from recbole_ext.allocator import reusing_memory
from recbole_ext.data.sizes import Sizes
from recbole_ext.evaluation.ranking import rank
from recbole_ext.memory import peak_rss_mb
from recbole_ext.models import funnel_rank
from recbole_ext.ops.ranking import in_blocks
from recbole_ext.serving import scorer
from recbole_ext.serving.saving import save_model
from recbole_ext.training import evaluating


class Stages:
    """A stage that outlasts `patience` seconds is cut short, and the rest is projected."""

    def __init__(self, patience: float) -> None:
        self.rows: list[dict[str, Any]] = []
        self._patience = patience

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        gc.collect()
        Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from what is held.
        self._projected, started = 0.0, time.perf_counter()
        with reusing_memory():
            yield
        seconds = time.perf_counter() - started + self._projected
        cut = self._projected > 0
        self.rows.append({"stage": stage, "seconds": seconds, "cut": cut, "mb": peak_rss_mb()})

    def limited(self, batches: Sized, times_as_patient: int = 1) -> Iterator[Any]:
        """The first batch bears what is done once, so the pace is taken from the later ones."""
        times = []
        for batch in batches:
            yield batch
            times.append(time.perf_counter())
            if times[-1] - times[0] > self._patience * times_as_patient:
                pace = np.median(np.diff(times)) if len(times) < 8 else np.diff(times[2:]).mean()
                self._projected += float(pace) * (len(batches) - len(times))
                return


def train_and_save(model: str, dataset: Path, saved: Path, patience: float) -> list[dict[str, Any]]:
    del sys.argv[1:]
    stages = Stages(patience)
    torch.optim.Adam([torch.zeros(1)])  # Its first call imports half of torch.
    with stages.timing("load"):
        config, train, valid, _ = load(model, dataset.name, str(dataset.parent))
        trainer = trainer_of(config, train)
    if hasattr(trainer.model, "complete_cascade"):  # The phase that costs more.
        trainer.model.complete_cascade()

    def some_lessons(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
        return stages.limited(list(in_blocks(rows, size)), times_as_patient=8)

    if trainer.model.steps():
        with stages.timing("epoch"), patch.object(funnel_rank, "in_blocks", some_lessons):
            trainer._train_epoch(stages.limited(train), 0)

    def rank_some(loader: Any, *others: Any) -> np.ndarray:
        lists = rank(stages.limited(loader), *others)
        return np.resize(lists, (len(loader.users), lists.shape[1]))  # Metrics at their full size.

    with stages.timing("evaluate"), patch.object(evaluating, "rank", rank_some):
        trainer.evaluate(valid, load_best_model=False)
    trainer._train_data = train
    for _ in range(3):  # It is short, and the disk is erratic.
        shutil.rmtree(saved, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=saved.parent) as folder, stages.timing("save"):
            trainer._save_checkpoint(0, saved_model_file=Path(folder, "best.pth"))
            save_model(saved, config, trainer.model, train.dataset, valid.dataset)
    stages.rows[-3:] = [sorted(stages.rows[-3:], key=lambda row: row["seconds"])[1]]
    return [row | {"sizes": astuple(Sizes.of(train.dataset.split))} for row in stages.rows]


def recommend(saved: Path, patience: float) -> list[dict[str, Any]]:
    """Opening the saved model, and the top 10 of every user."""
    stages = Stages(patience)

    def some_blocks(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
        size = 1 if recommender.model == "BDSN" else size  # It scores each user by itself anyway.
        return stages.limited(list(in_blocks(rows, size)))

    with stages.timing("recommend"), patch.object(scorer, "in_blocks", some_blocks):
        recommender = Recommender.load(saved)
        recommender.recommend(recommender.users)
    return stages.rows
