"""Decides whether a run follows our protocol, and which of our defaults it gets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recbole_ext.data.source import BUNDLED, Source
from recbole_ext.defaults.columns import Columns, converted_defaults, own_file_defaults
from recbole_ext.settings import properties, stock
from recbole_ext.settings.parsing import Settings
from recbole_ext.settings.table import MODELS, task_of

OUTSIDE_THE_PROTOCOL = (
    "rm_dup_inter",
    "val_interval",
    "threshold",
    "preload_weight",
    "alias_of_user_id",
    "alias_of_item_id",
    "save_dataset",
    "dataset_save_path",
    "save_dataloaders",
    "dataloaders_save_path",
)
"""RecBole's settings that the protocol would have to ignore."""


def data_path(given: Mapping[str, Any]) -> Path:
    return Path(given.get("data_path") or stock.defaults()["data_path"]).expanduser().resolve()


def locate(dataset: str, given: Mapping[str, Any]) -> Source:
    """A folder under `data_path` wins over anything else of that name."""
    folder = data_path(given) / dataset
    if dataset == BUNDLED and not folder.exists():
        folder = stock.root() / "dataset_example" / dataset
    return Source(dataset, folder)


def uses_protocol(model: str, family: str, source: Source, given: Mapping[str, Any]) -> bool:
    """Whether our dataset class and split apply. If not, RecBole handles the data as it would."""
    columns = Columns(source, given)
    field = columns.setting("BEHAVIOR_FIELD")
    named = columns.are_behaviors_named
    if given.get("protocol") is not None:
        return given["protocol"]
    if model in MODELS:
        return model != "RAGGNN" or not _needs_recboles_dataset(columns)
    if "converted" in source.provenance:
        return not (family == "context" and "label" in columns)
    if source.name == BUNDLED:
        return named
    if source.is_standard or (named and model in stock.models()):
        return True
    # Whoever loads the behavior column by name and sets no behaviors has their own use for it.
    if not named and field in (columns.setting("load_col") or {}).get("inter", ()):
        return False
    return field is not None and field in columns


def _needs_recboles_dataset(columns: Columns) -> bool:
    """Whether the files hold ready-made prefixes, or the settings ask what only RecBole does."""
    if columns.source.is_standard and columns.source.name != BUNDLED:
        return False
    match columns.given.get("eval_args"):
        case {"split": {"RS": _} | {"LS": "valid_only" | "test_only"}}:
            return True
    is_asked = any(columns.given.get(key) for key in OUTSIDE_THE_PROTOCOL)
    return is_asked or columns.prefix_field in columns


def _asks_for_labels(given: Mapping[str, Any]) -> bool:
    match given.get("eval_args"):
        case {"mode": "labeled" | {"valid": "labeled"} | {"test": "labeled"}}:
            return True
    return False


def plugin_defaults(
    model: str, family: str, source: Source, given: Mapping[str, Any], has_protocol: bool
) -> Settings:
    """What goes between RecBole's defaults and the user's settings."""
    task, columns = task_of(model), Columns(source, given)
    predicts_clicks = has_protocol and (task == "clicks" or _asks_for_labels(given))

    layers = ["overall", "protocol"] if has_protocol else ["overall"] if task else []
    if predicts_clicks:
        layers.append("clicks")
    elif task == "sessions" or (has_protocol and source.is_standard and source.form == "sessions"):
        layers.append("sessions")
    layers.append(f"model/{model}")
    # A copy of ml-100k, as in a checkout of RecBole, has its columns but may have other rows.
    is_known = source.is_standard or (source.name == BUNDLED and not source.provenance)
    if has_protocol and is_known:
        layers.append(f"dataset/{source.name}")
        layers += [f"dataset/{source.name}-clicks"] if predicts_clicks else []
        tuned = f"tuned/{model}/{source.name}" + (
            "-paper" if task and given.get("paper_form") else ""
        )
        layers += [tuned] if source.is_standard else []
    defaults = {key: value for layer in layers for key, value in properties.load(layer).items()}
    if "train_batch_size" in given:  # A size that was asked for doesn't grow.
        defaults.pop("max_batches", None)
    if not has_protocol:
        defaults.pop("eval_batch_size", None)  # RecBole's own loader counts sessions by it.

    if "converted" in source.provenance:
        return defaults | converted_defaults(columns, family, has_protocol, predicts_clicks)
    if not is_known and task != "behaviors" and (has_protocol or task):
        return defaults | own_file_defaults(columns, has_protocol, predicts_clicks)
    return defaults
