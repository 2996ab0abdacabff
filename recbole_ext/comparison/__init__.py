"""Several models on one test set. Input is checked here, before RecBole is imported."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_ext.comparison.plan import contenders, seed_list
from recbole_ext.errors import InputError
from recbole_ext.experiment.request import Files, check_alone, gather, take_output_dir
from recbole_ext.files import is_taken, locked, write_atomically
from recbole_ext.settings import stock

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Comparison:
    table: "pd.DataFrame"
    """Every figure, with a row for each model that has a run."""
    leaderboard: str
    """The main figures, as text."""
    failures: dict[str, list[str]]
    """What went wrong, for each model where something did."""
    folder: Path


def compare(
    models: str | Iterable[str] = (),
    dataset: str | None = None,
    seeds: int | Sequence[int] = 3,
    *,
    ablations: bool = False,
    config_files: Files = None,
    **settings: Any,
) -> Comparison:
    """Run each model with each seed, unless that run is finished, and write tables and a report.

    Args:
        models: names, ours or RecBole's. `NAME:FILE` adds a YAML file of that model's settings.
        seeds: how many, from `seed` on; or the seeds themselves.
        ablations: also run the variants that each model's paper names.
        settings: as for `run`. Each goes to the models that take it.

    Raises:
        InputError: a name or a value is wrong, the test sets would differ, or every run failed.
    """
    check_alone("compare")
    if not isinstance(ablations, bool):
        raise InputError(f"ablations can't be {ablations!r}: it takes True or False.")
    shared = gather(None, dataset, config_files, settings)
    if "model" in shared:
        raise InputError("Name the models with --models. A model's own file goes in NAME:FILE.")
    folder = take_output_dir(shared, f"compare-{shared['dataset']}")
    if is_taken(folder) and not (folder / "runs").is_dir():
        raise InputError(f"{folder} is neither empty nor a comparison. Choose another output_dir.")
    planned = contenders(models, shared, ablations)
    seeds = seed_list(seeds, (stock.defaults() | planned[0].settings)["seed"])

    from recbole_ext.comparison.page import render
    from recbole_ext.comparison.runs import make_runs
    from recbole_ext.comparison.standings import Standings
    from recbole_ext.comparison.tables import leaderboard

    entries, bench = make_runs(planned, seeds, folder)
    failures = {entry.contender.label: entry.errors for entry in entries if entry.errors}
    if not any(entry.runs for entry in entries):
        label, errors = next(iter(failures.items()))
        raise InputError(f"Every run failed. {label}, {errors[0]}")
    standings = Standings.of(entries)
    table = standings.table()
    contents = {
        "table.csv": table.to_csv(lineterminator="\n"),
        "table.md": leaderboard(standings, "github"),
        "table.tex": leaderboard(standings, "latex_booktabs"),
        "report.html": render(entries, standings, bench),
    }
    with locked(folder / "report"):
        for name, content in contents.items():
            write_atomically(folder / name, content.encode())
    return Comparison(table, leaderboard(standings, "simple"), failures, folder)
