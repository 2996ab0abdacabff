"""A study's folder, which processes share. docs/tuning.md describes its files."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from optuna.pruners import NopPruner, SuccessiveHalvingPruner
from optuna.samplers import RandomSampler, TPESampler
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, Trial, TrialState

from recbole_ext.errors import InputError
from recbole_ext.files import is_taken, locked, read_versioned_json, write_json
from recbole_ext.tuning.space import Params, Space

FORMAT = 1
_ABANDONED = "abandoned"
_GUIDED_ATTEMPTS = 5
"""How often TPE may propose settings that were tried, before chance finds new ones."""


class Study:
    def __init__(self, path: Path, terms: dict[str, Any], space: Space, prunes: bool) -> None:
        """Open the study in `path`, or begin it. `terms` is all that its trials must share."""
        self.path, self._space, self._seed = path, space, terms["settings"]["seed"]
        if is_taken(path) and not (path / "study.json").exists():
            raise InputError(f"{path} is neither empty nor a study. Choose another output_dir.")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with self.held():
            self._agree(json.loads(json.dumps(terms)))
            self._study = optuna.create_study(
                storage=self._open_journal(),
                pruner=SuccessiveHalvingPruner(min_resource=1) if prunes else NopPruner(),
                study_name="study",
                direction=terms["direction"],
                load_if_exists=True,
            )

    def held(self) -> Any:
        """Keeps the other processes waiting."""
        return locked(self.path / "study")

    def trials(self) -> list[FrozenTrial]:
        """Those that have ended, or are being run."""
        begun = (trial for trial in self._study.trials if trial.state != TrialState.WAITING)
        return [trial for trial in begun if _ABANDONED not in trial.user_attrs]

    @contextmanager
    def next_trial(self, limit: int, first: Params) -> Iterator[Trial | None]:
        """A trial to run and `end`, unless there are `limit` already or the space is used up.

        Its lock tells other processes that it is alive, and goes with this one however it dies.
        """
        with ExitStack() as stack:
            with self.held():
                self._requeue_abandoned()
                trial, begun = None, self.trials()
                if len(begun) < min(limit, self._space.size):
                    if not self._study.get_trials(states=[TrialState.WAITING]):
                        self._study.enqueue_trial(self._untried(begun, {} if begun else first))
                    trial = self._study.ask(self._space.distributions)
                    stack.enter_context(self._alive(trial))
            yield trial

    def end(self, trial: Trial, state: TrialState, score: float | None = None) -> None:
        self._study.tell(trial.number, score, state)

    def _untried(self, begun: list[FrozenTrial], wished: Params) -> Params:
        """Optuna's samplers repeat themselves on a grid, so they are asked on a scratch copy."""
        scratch = optuna.create_study(direction=self._study.direction)
        scratch.add_trials(trial for trial in begun if trial.state.is_finished())
        scratch.enqueue_trial(wished)
        tried = [trial.params for trial in begun]
        for attempt in count():
            if attempt in (0, _GUIDED_ATTEMPTS):
                seed = (self._seed + len(begun)) % 2**32
                scratch.sampler = RandomSampler(seed) if attempt else TPESampler(seed=seed)
            if (params := scratch.ask(self._space.distributions).params) not in tried:
                break
        return params

    def _requeue_abandoned(self) -> None:
        for frozen in self._study.get_trials(states=[TrialState.RUNNING]):
            with suppress(InputError), self._alive(frozen):
                trial = Trial(self._study, frozen._trial_id)
                trial.set_user_attr(_ABANDONED, True)
                self.end(trial, TrialState.FAIL)
                self._study.enqueue_trial(frozen.params)

    def _alive(self, trial: Trial | FrozenTrial) -> Any:
        return locked(self.path / f"trial-{trial.number}", wait=False)

    def _agree(self, terms: dict[str, Any]) -> None:
        file = self.path / "study.json"
        if not file.exists():
            write_json(file, {"format": FORMAT, **terms})
        saved = read_versioned_json(file, FORMAT)
        old, new = (
            t["settings"] | {key: t[key] for key in ("space", "data")} for t in (saved, terms)
        )
        for key in old.keys() & new.keys():  # A later release may know more settings.
            if old[key] != new[key]:
                raise InputError(
                    f"The study in {self.path} has {key}: {old[key]!r}, and not {new[key]!r}. "
                    "Choose another output_dir to begin a new one."
                )

    def _open_journal(self) -> JournalStorage:
        path = self.path / "journal.log"
        lock: Any = FileLock(self.path / ".journal.lock")  # Optuna's own outlives a killed process.
        with lock, suppress(FileNotFoundError):  # A full disk may have left half a line.
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
        return JournalStorage(JournalFileBackend(str(path), lock))
