"""What a caller asks for, gathered and checked before RecBole is imported."""

from collections.abc import Iterable
from pathlib import Path

from recbole_ext import ranks
from recbole_ext.data.source import BUNDLED
from recbole_ext.defaults import data_path, locate
from recbole_ext.errors import InputError
from recbole_ext.settings import stock
from recbole_ext.settings.checks import check_model, check_settings
from recbole_ext.settings.parsing import Settings, parse_values, read_config_files
from recbole_ext.settings.table import MODELS

Files = str | Path | Iterable[str | Path] | None

INCIDENTAL = "data_path", "show_progress", "use_gpu", "gpu_id", "memory_limit"
"""The settings that say where and how a run is made, and not what it is."""


def gather(model: str | None, dataset: str | None, files: Files, settings: Settings) -> Settings:
    """The names win over the settings, and those over the files."""
    names = {key: name for key, name in [("model", model), ("dataset", dataset)] if name}
    return {"dataset": BUNDLED} | read_config_files(files) | parse_values(settings) | names


def checked(given: Settings) -> Settings:
    if "model" not in given:
        raise InputError("Name a model, as in --model=TSL_MBR. `recbole-ext list` shows them all.")
    model, dataset = str(given["model"]), str(given["dataset"])
    check_model(model)
    if model in ("LightGBM", "XGBoost"):
        raise InputError(
            f"{model} has no epochs or checkpoints. Run it with RecBole's run_recbole."
        )
    if ranks.launched() > 1 and (model not in MODELS or model == "FunnelRank"):
        raise InputError(f"{model} trains in one process. Run it without torchrun.")
    given = check_settings(model, given) | {"dataset": dataset}
    locate(dataset, given).check()
    return given | {"data_path": str(data_path(given))}  # Absolute, to resume from anywhere.


def check_alone(command: str) -> None:
    if ranks.launched() > 1:
        raise InputError(f"{command} doesn't run under torchrun. Start it several times instead.")


def essential(settings: Settings) -> Settings:
    """Those that can change a run's scores."""
    ignored = *INCIDENTAL, "output_dir", "checkpoint_dir"
    return {key: value for key, value in settings.items() if key not in ignored}


def take_output_dir(given: Settings, name: str) -> Path:
    """Remove `output_dir` from `given`. By default it is `name` under `checkpoint_dir`."""
    parent = given.get("checkpoint_dir") or stock.defaults()["checkpoint_dir"]
    return Path(given.pop("output_dir", None) or Path(parent, name)).expanduser()
