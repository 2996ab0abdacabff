"""The folder that a run writes. docs/runs.md describes its files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib.metadata import version
from logging import getLogger
from pathlib import Path
from typing import Any

import yaml

from recbole_ext import ranks
from recbole_ext.errors import InputError
from recbole_ext.experiment.log import logging_to
from recbole_ext.files import (
    SERVABLE,
    is_taken,
    locked,
    read_versioned_json,
    write_atomically,
    write_json,
)
from recbole_ext.settings.parsing import Settings, read_yaml

FORMAT = 1
Result = dict[str, Any]


class RunFolder:
    """Held by one process at a time, inside `created()` or `reopened()`: in a job, its leader."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.servable = self.path / SERVABLE
        self.predictions = self.path / "predictions.npz"
        self._log = self.path / "log.txt"
        self._record = self.path / "run.json"
        self._settings = self.path / "settings.yaml"
        self._result = self.path / "result.json"

    @contextmanager
    def created(self) -> Iterator["RunFolder"]:
        """Claim a new or empty folder. A run that is refused before it trains leaves none."""
        ranks.by_leader(_check_empty)(self.path)
        if ranks.rank:
            yield self
            return
        is_new = not self.path.exists()
        try:
            with self._held():
                _check_empty(self.path)  # A rival may have come and gone since.
                try:
                    yield self
                except InputError:
                    if not any(self.path.glob("*.pth")):
                        for file in self._log, self._settings, self._record:
                            with suppress(OSError):
                                file.unlink()
                    raise
        finally:
            if is_new:
                with suppress(OSError):
                    self.path.rmdir()

    @contextmanager
    def reopened(self) -> Iterator["RunFolder"]:
        if self.record() is None:
            raise InputError(f"{self.path} is not a run that can be resumed: it has no run.json.")
        with nullcontext() if ranks.rank else self._held():
            yield self

    @ranks.by_leader
    def begin(self, settings: Settings) -> None:
        """Keep all that `--resume` needs to start the run over, unless it is kept already."""
        if not self._record.exists():
            text = yaml.safe_dump(
                settings, sort_keys=False, default_flow_style=None, allow_unicode=True
            )
            write_atomically(self._settings, text.encode())
            versions = {
                name: version(name) for name in ("recbole-ext", "recbole", "torch", "numpy")
            }
            write_json(self._record, {"format": FORMAT, "versions": versions, "fits": {}})

    @ranks.by_leader
    def settings(self) -> Settings:
        return read_yaml(self._settings)

    def fit_once(self, name: str, fit: Callable[[Path], Result]) -> Result:
        """What `fit` returns for the checkpoint of that name. A finished fit is not run again."""
        record = self.record()
        assert record is not None
        if name not in record["fits"]:
            record["fits"][name] = fit(self.path / f"{name}.pth")
            ranks.by_leader(write_json)(self._record, record)
        return record["fits"][name]

    @ranks.by_leader
    def has_servable(self) -> bool:
        return self.servable.exists()

    @ranks.by_leader
    def result(self) -> Result | None:
        return read_versioned_json(self._result, FORMAT) if self._result.exists() else None

    @ranks.by_leader
    def record(self) -> Result | None:
        """The library `versions` and the finished `fits`, if the run has begun."""
        return read_versioned_json(self._record, FORMAT) if self._record.is_file() else None

    @ranks.by_leader
    def last_checkpoint(self) -> Path:
        *_, name = read_versioned_json(self._record, FORMAT)["fits"]
        return self.path / f"{name}.pth"

    @ranks.by_leader
    def finish(self, result: Result) -> Result:
        write_json(self._result, {"format": FORMAT, **result, "run_folder": str(self.path)})
        return read_versioned_json(self._result, FORMAT)

    @contextmanager
    def _held(self) -> Iterator[None]:
        with locked(self.path / "run", wait=False), logging_to(self._log):
            try:
                yield
            except (KeyboardInterrupt, OSError):
                if self._record.exists():
                    getLogger().warning("The run stopped. Finish it with --resume=%s", self.path)
                raise


def _check_empty(path: Path) -> None:
    if is_taken(path):
        raise InputError(
            f"{path} is not an empty folder. Choose another output_dir, "
            f"or finish a run that is there with --resume={path}"
        )
