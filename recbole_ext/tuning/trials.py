"""Trains a trial, on data that is loaded once. The test set is never scored."""

import copy
import gc
from collections.abc import Callable
from typing import Any

from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.dataset import Dataset
from recbole.utils import init_seed

from recbole_ext.errors import InputError
from recbole_ext.experiment.pipeline import make_trainer, refusals_as_input_errors
from recbole_ext.integration.config import data_settings
from recbole_ext.integration.seams import tidy_trainers


class Trials:
    def __init__(self, config: Config) -> None:
        self._loaded_with = ""
        self._load(config)

    def train(self, config: Config, on_score: Callable[[float], None]) -> dict[str, Any]:
        """The best validation's `score`, and all its metrics as `valid`.

        `on_score` hears the best score so far after each validation, and may raise to stop.
        """
        gc.collect()  # The previous trial's model and trainer hold each other in a cycle.
        self._load(config)
        dataset, *parts = (_with_config(data, config) for data in (self.dataset, *self._parts))
        dataset.build = lambda: parts
        with refusals_as_input_errors():
            train_data, valid_data, _ = data_preparation(config, dataset)
        with tidy_trainers():
            trainer = make_trainer(config, train_data._dataset)
            score, valid = trainer.fit(
                train_data,
                valid_data,
                saved=False,
                callback_fn=lambda *_: on_score(float(trainer.best_valid_score)),
            )
        if not valid:
            raise InputError("It was never validated: epochs and eval_step must be above 0.")
        return {"score": float(score), "valid": {name: float(v) for name, v in valid.items()}}

    def _load(self, config: Config) -> None:
        """Only a setting that shapes the data, such as `behaviors`, makes it load again."""
        values = f"{data_settings(config)} {config['seed']}"  # RecBole's own splits are random.
        if values != self._loaded_with:
            init_seed(config["seed"], config["reproducibility"])
            with refusals_as_input_errors():
                dataset = create_dataset(config)
                self.dataset, self._parts, self._loaded_with = dataset, dataset.build(), values


def _with_config(dataset: Dataset, config: Config) -> Dataset:
    twin = copy.copy(dataset)
    twin.config = config
    return twin
