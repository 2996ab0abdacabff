"""Searches a model's settings on validation. Input is checked here, before RecBole is imported."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recbole_ext.errors import InputError
from recbole_ext.experiment.request import Files, check_alone, checked, gather, take_output_dir
from recbole_ext.tuning.space import Space


def tune(
    model: str | None = None,
    dataset: str | None = None,
    trials: int = 20,
    *,
    space: str | Path | Mapping[str, Any] | None = None,
    prune: bool = True,
    config_files: Files = None,
    **settings: Any,
) -> dict[str, Any]:
    """Run trials until the study has `trials` of them, and write the best settings as YAML.

    The same call goes on with an interrupted study, and joins one that is running.

    Args:
        space: a YAML or `.hyper` file, or a mapping. By default, properties/search/MODEL.yaml.
        prune: whether a trial is stopped when it falls behind the others.
        settings: as for `run`. They hold for every trial, and are not searched.

    Returns:
        The best trial's `settings`, `score` and `valid` metrics, the `metric`, all `trials` as
        a list of rows, and the `config_file` to train with.

    Raises:
        InputError: a name, a value or a file is wrong, or every trial failed.
    """
    check_alone("tune")
    if type(trials) is not int or trials < 1:
        raise InputError(f"trials can't be {trials!r}: it takes a whole number from 1.")
    if not isinstance(prune, bool):
        raise InputError(f"prune can't be {prune!r}: it takes True or False.")
    given = checked(gather(model, dataset, config_files, settings))
    folder = take_output_dir(given, "tune-{model}-{dataset}".format(**given))
    searched = Space(given["model"], space, given)
    from recbole_ext.tuning.search import search

    return search(given, searched, trials, prune, folder)
