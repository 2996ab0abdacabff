"""The one path: settings → data → model → fit → test → save."""

import gc
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from logging import getLogger
from pathlib import Path

from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.dataset import Dataset
from recbole.utils import get_trainer, init_seed
from tqdm import tqdm

from recbole_ext import ranks
from recbole_ext.allocator import reusing_memory
from recbole_ext.data.split import Part
from recbole_ext.errors import InputError
from recbole_ext.evaluation.ranking import SLICES
from recbole_ext.experiment.folder import Result, RunFolder
from recbole_ext.experiment.predictions import save_predictions
from recbole_ext.integration.config import make_config, resolved_settings
from recbole_ext.integration.seams import tidy_trainers
from recbole_ext.memory import peak_rss_mb
from recbole_ext.models.base import Stepwise
from recbole_ext.serving.saving import save_model
from recbole_ext.settings.parsing import Settings
from recbole_ext.settings.table import MODELS
from recbole_ext.training import checkpoint
from recbole_ext.training.trainer import Epoch, Trainer, extend


def execute(settings: Settings, folder: RunFolder, started: float) -> Result:
    """Do what the run in `folder` has not done yet."""
    settings = settings | ({"show_progress": False} if ranks.rank else {})
    with refusals_as_input_errors():
        config = make_config(settings)
    folder.begin(resolved_settings(config))
    getLogger().info(config)
    if config["show_progress"]:
        print(f"Run folder: {folder.path}", file=sys.stderr)

    def fit(name: str, through: Part, is_tested: bool, **changes: int) -> Result:
        config = make_config(settings | changes)
        config["trained_through"], config["checkpoint_dir"] = int(through), str(folder.path)
        gc.collect()  # The previous fit's data and model hold each other in a cycle.
        is_last = name == {False: "best", True: "refit", "all": "all"}[config["refit"] or False]
        servable = folder.servable if is_last and config["model"] in MODELS else None
        predictions = folder.predictions if is_tested else None
        return folder.fit_once(name, partial(_fit, config, predictions, servable))

    first = tested = fit("best", Part.TRAIN, is_tested=not config["refit"])
    chosen = {key: first[key] for key in first if key.endswith("epochs")}  # One for each phase.
    if config["refit"]:
        tested = fit("refit", Part.VALID, is_tested=True, eval_step=0, **chosen)
    if config["refit"] == "all":
        fit("all", Part.TEST, is_tested=False, eval_step=0, **chosen)

    seconds = [epoch["seconds"] for epoch in first["history"]]
    timing = {
        "load": first["load"],
        "train_epoch": statistics.median(seconds) if seconds else None,
        "evaluate": tested["evaluate"],
        "total": time.perf_counter() - started,
    }
    return folder.finish(
        {key: config[key] for key in ("model", "dataset", "seed")}
        | {"refit": config["refit"] or False, **chosen, "valid": first["valid"]}
        | {key: tested[key] for key in ("test", "slices", "data_checksum")}
        | tested.get("report", {})
        | {"timing": timing, "peak_rss_mb": peak_rss_mb()}
    )


def make_trainer(config: Config, train: Dataset) -> Trainer:
    """A new model and its trainer, seeded as RecBole does. Call it inside `tidy_trainers()`."""
    init_seed(config["seed"], config["reproducibility"])
    model = config.model_class(config, train).to(config["device"])
    getLogger().info(model)
    return extend(get_trainer(config["MODEL_TYPE"], config["model"]))(config, model)


@reusing_memory()
def _fit(config: Config, predictions: Path | None, servable: Path | None, path: Path) -> Result:
    """Train into the checkpoint `path`, or on from it. Test if there is a file for predictions."""
    started = time.perf_counter()
    init_seed(config["seed"], config["reproducibility"])
    with refusals_as_input_errors():
        train_data, valid_data, test_data = data_preparation(config, create_dataset(config))
    record: Result = {"load": time.perf_counter() - started}

    show = config["show_progress"]
    with tidy_trainers():
        trainer = make_trainer(config, train_data._dataset)
        model, record["build"] = trainer.model, time.perf_counter() - started - record["load"]
        trainer.saved_model_file = str(path)
        if ranks.by_leader(path.exists)():
            state = checkpoint.load(path)
            checkpoint.check_ids(state, train_data._dataset)  # Other ids may mean other shapes.
            trainer.resume_from(path, state)
        label = "Refitting" if config["trained_through"] else "Training"
        with tqdm(
            desc=label,
            total=trainer.epochs,
            initial=trainer.start_epoch,
            unit="epoch",
            disable=not show,
        ) as bar:
            trainer.on_progress = partial(_show, bar, trainer)
            trainer.fit(train_data, valid_data, show_progress=show)

        if predictions:
            started = time.perf_counter()
            scores = trainer.evaluate(test_data, show_progress=show)
            record["evaluate"] = time.perf_counter() - started
            record["test"] = scores and {name: float(value) for name, value in scores.items()}
            record["slices"] = (
                trainer.ranking.slices() if trainer.ranking else dict.fromkeys(SLICES)
            )
            record["report"] = model.report() if isinstance(model, Stepwise) else {}
            if trainer.predictions is not None:
                ranks.by_leader(save_predictions)(predictions, trainer.predictions)

    if servable:
        if not predictions:  # The test has gone back to the best epoch.
            model.load_state_dict(checkpoint.load(path)["state_dict"])
        ranks.by_leader(save_model)(
            servable, config, model, train_data._dataset, valid_data._dataset
        )
    valid = trainer.best_valid_result
    return record | {
        **trainer.kept_epochs,
        "valid": valid and {name: float(value) for name, value in valid.items()},
        "history": trainer.history,
        "data_checksum": trainer.data["checksum"],
    }


def save_servable(settings: Settings, folder: RunFolder) -> None:
    """Save the servable model of a finished run, from its last checkpoint and its data."""
    state = checkpoint.load(folder.last_checkpoint())
    config = make_config(settings)
    config["trained_through"] = state["config"]["trained_through"]
    with refusals_as_input_errors():
        train_data, valid_data, _ = data_preparation(config, create_dataset(config))
    checkpoint.check_data(state, train_data._dataset)
    model = config.model_class(config, train_data._dataset).to(config["device"])
    model.load_state_dict(state["state_dict"])
    save_model(folder.servable, config, model, train_data._dataset, valid_data._dataset)


@contextmanager
def refusals_as_input_errors() -> Iterator[None]:
    """RecBole refuses settings and data with Python's general errors."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, RuntimeError) as error:
        raise InputError(f"RecBole: {error}") from error


def _show(bar: tqdm, trainer: Trainer, epoch: Epoch) -> None:
    if bar.total != trainer.epochs or epoch["epoch"] < bar.n:  # Another phase has begun.
        bar.reset(trainer.epochs)
    if "valid" in epoch:
        bar.set_postfix_str(
            f"valid {trainer.valid_metric} {epoch['valid'][trainer.valid_metric]}", refresh=False
        )
    bar.update(epoch["epoch"] - bar.n)
