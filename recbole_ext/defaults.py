"""Decides whether a run follows our protocol, and which of our defaults it gets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recbole_ext.data.header import read_header
from recbole_ext.data.source import BUNDLED, PARTS, Source
from recbole_ext.errors import InputError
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
    settings = _completed(given)
    field = settings["BEHAVIOR_FIELD"]
    named = bool(settings["behaviors"] or settings["target_behavior"])
    if settings["protocol"] is not None:
        return settings["protocol"]
    if model in MODELS:
        return model != "RAGGNN" or not _needs_recboles_dataset(source, given)
    if "converted" in source.provenance:
        return not (family == "context" and "label" in _columns(source, "inter"))
    if source.name == BUNDLED:
        return named
    if source.is_standard or (named and model in stock.models()):
        return True
    # Whoever loads the behavior column by name and sets no behaviors has their own use for it.
    if not named and field in (settings["load_col"] or {}).get("inter", ()):
        return False
    return field is not None and _has_column(source, field, settings)


def _needs_recboles_dataset(source: Source, given: Mapping[str, Any]) -> bool:
    """Whether the files hold ready-made prefixes, or the settings ask what only RecBole does."""
    if source.is_standard and source.name != BUNDLED:
        return False
    settings = _completed(given)
    asked = any(given.get(key) for key in OUTSIDE_THE_PROTOCOL)
    split = given.get("eval_args", {}).get("split") or {}
    is_theirs = "RS" in split or split.get("LS") in ("valid_only", "test_only")
    return asked or is_theirs or _has_column(source, _list_field(settings), settings)


def protocol_defaults(model: str, source: Source) -> Settings:
    """The protocol's defaults, under the model's, the dataset's and the tuned ones."""
    is_benchmark = source.is_standard and source.form == "sessions"
    scoring = ["sessions"] if is_benchmark or task_of(model) == "sessions" else []
    layers = ["overall", "protocol", *scoring, f"model/{model}"]
    if source.is_standard:
        layers += [f"dataset/{source.name}", f"tuned/{model}/{source.name}"]
    elif source.name == BUNDLED and not source.provenance:  # A copy, as in a checkout of RecBole.
        layers += [f"dataset/{source.name}"]
    return _merged(layers)


def session_defaults(
    model: str, source: Source, given: Mapping[str, Any], has_protocol: bool
) -> Settings:
    """What one of our session models needs on a user's own atomic files."""
    settings = _completed(given)
    found = {} if has_protocol else _merged(["overall", "sessions", f"model/{model}"])
    if source.is_standard or source.name == BUNDLED or "converted" in source.provenance:
        return found
    if not _has_column(source, "user_id", settings) and _has_column(source, "session_id", settings):
        found["USER_ID_FIELD"] = "session_id"
    if not _has_column(source, "behavior", settings):
        found["BEHAVIOR_FIELD"] = None
    is_ready_made = _has_column(source, _list_field(settings), settings)
    if has_protocol and is_ready_made:
        raise InputError(
            f"{source.name} holds ready-made prefixes, and {model} under the protocol needs "
            "a row for each click."
        )
    if has_protocol:
        return found
    if is_ready_made:
        # Without the alias, RecBole would number the prefixes' items apart from the targets.
        ready = {"benchmark_filename": list(PARTS), "alias_of_item_id": [_list_field(settings)]}
        return found | ready | {"load_col": None}
    fields = [
        (settings | found | dict(given))[f"{key}_FIELD"] for key in ("USER_ID", "ITEM_ID", "TIME")
    ]
    return found | {"load_col": {"inter": fields}}


def converted_defaults(family: str, source: Source, has_protocol: bool) -> Settings:
    """What a dataset that `convert` made needs, for a model of that family."""
    facts = source.provenance.get("converted")
    if facts is None:
        return {}
    inter = _columns(source, "inter")
    by_session = family == "sequential" and "session_id" in inter
    settings: Settings = {"USER_ID_FIELD": "session_id" if by_session else "user_id"}

    sides = {"general": [], "sequential": ["item"] if by_session else ["user", "item"]}
    features = {side: _columns(source, side) for side in sides.get(family, ["user", "item"])}
    floats = [name for types in features.values() for name in types if types[name] == "float"]
    loaded = [settings["USER_ID_FIELD"], "item_id", *sorted({"timestamp", "label"} & set(inter))]
    settings |= {
        "load_col": {"inter": loaded} | {side: list(types) for side, types in features.items()},
        "numerical_features": floats,
        "normalize_field": floats,
        "seq_separator": facts["tag_separator"] or " ",
    }
    if has_protocol:
        # With labels and no behaviors, a 1 is the target and a 0 is a visit.
        field = next((name for name in ("behavior", "label") if name in inter), None)
        return settings | {
            "BEHAVIOR_FIELD": field,
            "behaviors": facts["behaviors"] or None,
            "target_behavior": "1" if field == "label" else None,
            "eval_args": properties.load("protocol")["eval_args"] | {"split": facts["split"]},
        }
    if family == "context" and "timestamp" in inter:
        settings |= properties.load("labelled")
    return settings


def _completed(given: Mapping[str, Any]) -> Settings:
    return stock.defaults() | properties.load("overall") | dict(given)


def _merged(layers: list[str]) -> Settings:
    return {key: value for layer in layers for key, value in properties.load(layer).items()}


def _list_field(settings: Settings) -> str:
    return settings["ITEM_ID_FIELD"] + settings["LIST_SUFFIX"]


def _columns(source: Source, suffix: str) -> dict[str, str]:
    """The columns of one of a converted dataset's files, with their types."""
    path = source.folder / f"{source.name}.{suffix}"
    return read_header(path, "\t", None).types if suffix == "inter" or path.exists() else {}


def _has_column(source: Source, field: str, settings: Mapping[str, Any]) -> bool:
    file = source.inter_files(settings["benchmark_filename"])[0]
    try:
        header = read_header(file, settings["field_separator"], settings.get("encoding"))
    except InputError:  # Loading the data reports it; making a Config needs no data.
        return False
    return header.find(field) is not None
