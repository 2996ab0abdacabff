"""The loop of a search, and what it leaves for the user."""

import sys
import time
from itertools import count
from logging import getLogger
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from optuna import TrialPruned
from optuna.trial import FrozenTrial, Trial, TrialState
from recbole.config import Config

from recbole_ext.defaults import data_path
from recbole_ext.errors import InputError, explained
from recbole_ext.experiment.log import logging_to
from recbole_ext.experiment.pipeline import refusals_as_input_errors
from recbole_ext.experiment.request import INCIDENTAL, checked, essential
from recbole_ext.files import dataset_digest, write_atomically
from recbole_ext.integration.config import make_config, resolved_settings
from recbole_ext.settings.parsing import Settings
from recbole_ext.tuning.space import Space
from recbole_ext.tuning.study import Study
from recbole_ext.tuning.trials import Trials

_STATES = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed", "RUNNING": "running"}


def search(given: Settings, space: Space, limit: int, prunes: bool, path: Path) -> dict[str, Any]:
    fixed = given | {"refit": False, "checkpoint_dir": str(path)}
    with refusals_as_input_errors():
        config = make_config(fixed)
    trials, defaults = Trials(config), essential(resolved_settings(config))
    terms = {
        "settings": {k: v for k, v in defaults.items() if k == "seed" or k not in space.entries},
        "space": space.entries,
        "data": dataset_digest(config["data_path"], config["dataset"]),
        "direction": "maximize" if config["valid_metric_bigger"] else "minimize",
    }
    study = Study(path, terms, space, prunes)
    with logging_to(path / "log.txt"):
        while True:
            with study.next_trial(limit, first=space.params(config)) as trial:
                if trial is None:
                    break
                _run(study, trial, trials, fixed | space.settings(trial.params))
            _publish(study, space, given, config)
            if config["show_progress"]:
                print(_progress(study, space, trial.number), file=sys.stderr, flush=True)
    result = _publish(study, space, given, config)
    if "score" not in result and not any(row["state"] == "running" for row in result["trials"]):
        causes = (row["error"] for row in result["trials"] if row["error"])
        raise InputError(f"No trial was completed. The first error: {next(causes, None)}")
    return result


def _run(study: Study, trial: Trial, trials: Trials, settings: Settings) -> None:
    started, steps = time.perf_counter(), count(1)

    def on_score(score: float) -> None:
        trial.report(score, next(steps))
        if trial.should_prune():
            raise TrialPruned

    getLogger().info("Trial with %s", trial.params)
    state, score = TrialState.COMPLETE, None
    try:
        outcome = trials.train(make_config(checked(settings)), on_score)
        trial.set_user_attr("valid", outcome["valid"])
        score = outcome["score"]
    except TrialPruned:
        state = TrialState.PRUNED
    except Exception as error:
        getLogger().info("The trial failed.", exc_info=True)
        trial.set_user_attr("error", explained(error))
        state = TrialState.FAIL
    trial.set_user_attr("seconds", round(time.perf_counter() - started, 1))
    study.end(trial, state, score)


def _publish(study: Study, space: Space, given: Settings, config: Config) -> dict[str, Any]:
    """Write the table of trials, and the best complete one's settings if there is any."""
    with study.held():
        trials = study.trials()
        rows = [_row(number, trial, space) for number, trial in enumerate(trials, start=1)]
        table = pd.DataFrame(rows).drop(columns="error")  # Messages may quote the user's text.
        write_atomically(study.path / "trials.csv", table.to_csv(index=False).encode())
        result = {"metric": config["valid_metric"].lower(), "trials": rows}
        if not (complete := [trial for trial in trials if trial.state == TrialState.COMPLETE]):
            return result
        choose = max if config["valid_metric_bigger"] else min
        best = choose(complete, key=lambda trial: trial.values[0])
        kept = {key: given[key] for key in given if key not in INCIDENTAL}
        if data_path(given) != data_path({}):
            kept["data_path"] = given["data_path"]
        settings, file = space.settings(best.params), study.path / "best.yaml"
        text = f"# The best of {len(rows)} trials: validation {result['metric']} {best.value}\n"
        text += yaml.safe_dump(kept | settings, sort_keys=False, allow_unicode=True)
        write_atomically(file, text.encode())
    found = {"settings": settings, "score": best.value, "valid": best.user_attrs["valid"]}
    return result | found | {"config_file": str(file)}


def _row(number: int, trial: FrozenTrial, space: Space) -> dict[str, Any]:
    notes = {key: trial.user_attrs.get(key) for key in ("seconds", "error")}
    outcome = {"trial": number, "state": _STATES[trial.state.name], "score": trial.value}
    return outcome | space.settings(trial.params) | notes


def _progress(study: Study, space: Space, own_number: int) -> str:
    numbered = enumerate(study.trials(), start=1)
    row = next(_row(n, trial, space) for n, trial in numbered if trial.number == own_number)
    settings = " ".join(f"{key}={row[key]}" for key in space.entries)
    return f"Trial {row['trial']}, {row['state']}: {row['error'] or row['score']} ({settings})"
