"""Makes a comparison's runs, or finds them finished."""

import hashlib
import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

from recbole.config import Config

from recbole_ext.comparison.bench import Bench, Benches, Outcome
from recbole_ext.comparison.plan import Contender
from recbole_ext.errors import InputError, explained
from recbole_ext.experiment import resume, run
from recbole_ext.experiment.folder import Result, RunFolder
from recbole_ext.experiment.pipeline import refusals_as_input_errors
from recbole_ext.experiment.predictions import load_predictions
from recbole_ext.experiment.request import INCIDENTAL, essential
from recbole_ext.integration.config import make_config, resolved_settings
from recbole_ext.models.base import Untrained
from recbole_ext.settings.parsing import Settings

_YARDSTICK = "metrics", "topk", "valid_metric"


@dataclass(frozen=True)
class Run:
    result: Result
    record: Result
    settings: Settings
    outcome: Outcome

    @property
    def seconds(self) -> float:
        """What the tested model took to build and train, without loading or validation."""
        fit = self.record["fits"]["refit" if self.result["refit"] else "best"]
        return fit["build"] + sum(epoch["seconds"] for epoch in fit["history"])


@dataclass
class Entry:
    """A contender, and what became of it."""

    contender: Contender
    runs: list[Run] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def make_runs(
    contenders: list[Contender], seeds: list[int], folder: Path
) -> tuple[list[Entry], Bench]:
    """Every contender's data is checked before any trains, and a failure spares the others."""
    entries = [Entry(contender) for contender in contenders]
    ready = _prepare(entries)
    for entry, settings, config, bench in ready:
        is_random = not issubclass(config.model_class, Untrained)
        for seed in seeds if is_random else seeds[:1]:
            path = run_folder(folder, config, bench.files, seed)
            try:
                entry.runs.append(_finish(entry, settings | {"seed": seed}, path, bench))
            except Exception as error:
                entry.errors.append(f"seed {seed}: {explained(error)}")
    return entries, ready[0][-1]


def run_folder(folder: Path, config: Config, files: str, seed: int) -> Path:
    """Its name changes with any setting and with the data, so a stale run is never taken."""
    settings = essential(resolved_settings(config)) | {"seed": seed}
    digest = hashlib.sha256(json.dumps([settings, files], sort_keys=True).encode()).hexdigest()
    return folder / "runs" / f"{config['model']}-{seed}-{digest[:10]}"


def _prepare(entries: list[Entry]) -> list[tuple[Entry, Settings, Config, Bench]]:
    """Those whose data loads. The first one's metrics hold for all."""
    benches = Benches()
    yardstick: Settings = {}
    ready: list[tuple[Entry, Settings, Config, Bench]] = []
    for entry in entries:
        settings = entry.contender.settings | yardstick
        try:
            with refusals_as_input_errors():
                config = make_config(settings)
                bench = benches.of(config)
        except Exception as error:
            entry.errors.append(explained(error))
            continue
        if ready and bench.identity != ready[0][-1].identity:
            raise InputError(
                f"{entry.contender.label} and {ready[0][0].contender.label} would be tested on "
                "different targets, so they can't be compared. Sequential models keep repeated "
                "purchases, which the others merge; a model's own file may also change the split."
            )
        yardstick = {key: config[key] for key in _YARDSTICK}
        ready.append((entry, settings, config, bench))
    if not ready:
        raise InputError(entries[0].errors[0])
    return ready


def _finish(entry: Entry, settings: Settings, path: Path, bench: Bench) -> Run:
    folder = RunFolder(path)
    if not (result := folder.result()):
        if settings.get("show_progress", True):
            print(f"\n{entry.contender.label}, seed {settings['seed']}", file=sys.stderr)
        if folder.record():
            result = resume(path, **{key: settings[key] for key in INCIDENTAL if key in settings})
        else:
            result = run(**settings | {"output_dir": str(path)})
    record = folder.record()
    assert record is not None
    return Run(result, record, folder.settings(), bench.score(load_predictions(folder.predictions)))
