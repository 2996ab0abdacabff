"""A run from start to finish. Names and values are checked here, before RecBole is imported."""

import time
from pathlib import Path
from typing import Any

from recbole_ext import ranks
from recbole_ext.errors import InputError
from recbole_ext.experiment.folder import Result, RunFolder
from recbole_ext.experiment.request import INCIDENTAL, Files, checked, gather, take_output_dir
from recbole_ext.files import unique_name
from recbole_ext.settings.checks import check_settings
from recbole_ext.settings.parsing import parse_values, read_config_files
from recbole_ext.settings.table import MODELS


def run(
    model: str | None = None,
    dataset: str | None = None,
    *,
    config_files: Files = None,
    **settings: Any,
) -> Result:
    """Train a model, test it, and keep everything in a new folder.

    Args:
        model: one of ours or of RecBole's, by name. `config_files` may name it instead.
        dataset: a folder under `data_path`, or a name in the catalogue. By default ml-100k.
        config_files: YAML files of settings. Later ones win, and `settings` win over all.

    Returns:
        The content of the folder's result.json.

    Raises:
        InputError: a name, a value or a file is wrong. Nothing has been trained.
        DivergedError: the loss or a score became NaN.
    """
    started = time.perf_counter()
    given = checked(gather(model, dataset, config_files, settings))
    with ranks.joined(given.get("use_gpu", True)):
        name = ranks.by_leader(unique_name)("{model}-{dataset}".format(**given))
        with RunFolder(take_output_dir(given, name)).created() as folder:
            from recbole_ext.experiment.pipeline import execute

            return execute(given, folder, started)


def resume(run_folder: str | Path, *, config_files: Files = None, **settings: Any) -> Result:
    """Finish an interrupted run exactly as it would have finished.

    A finished one is only read, unless it lacks its servable model: then that is saved.

    `settings` may repeat the run's own. Only `data_path`, `show_progress`, `use_gpu`, `gpu_id` and
    `memory_limit` may differ from them.
    """
    started = time.perf_counter()
    given = read_config_files(config_files) | parse_values(settings)
    given.pop("output_dir", None)
    with ranks.joined(given.get("use_gpu", True)), RunFolder(run_folder).reopened() as folder:
        saved = folder.settings()
        for key, value in check_settings(saved["model"], given).items():
            if key not in INCIDENTAL and not _agrees(value, saved.get(key)):
                raise InputError(f"{key} can't change on resuming: the run has {saved.get(key)!r}.")
        result, is_ours = folder.result(), saved["model"] in MODELS
        if result and (folder.has_servable() or not is_ours):
            return result
        given = checked(saved | {key: given[key] for key in given if key in INCIDENTAL})
        from recbole_ext.experiment.pipeline import execute, save_servable

        result = result or execute(given, folder, started)
        if is_ours and not folder.has_servable():
            ranks.by_leader(save_servable)(given, folder)
        return result


def _agrees(given: Any, saved: Any) -> bool:
    """Whether `given` says nothing new. A mapping may have been completed from the defaults."""
    if isinstance(given, dict) and isinstance(saved, dict):
        return all(_agrees(value, saved.get(key)) for key, value in given.items())
    return (list(given) if isinstance(given, tuple) else given) == saved
