"""Decides whether a run follows our protocol, and which of our defaults it gets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recbole_ext.data.header import read_header
from recbole_ext.data.source import BUNDLED, Source
from recbole_ext.errors import InputError
from recbole_ext.settings import properties, stock
from recbole_ext.settings.parsing import Settings
from recbole_ext.settings.table import MODELS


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
    settings = stock.defaults() | properties.load("overall") | dict(given)
    field = settings["BEHAVIOR_FIELD"]
    named = bool(settings["behaviors"] or settings["target_behavior"])
    if model in MODELS:
        return True
    if settings["protocol"] is not None:
        return settings["protocol"]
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


def protocol_defaults(model: str, source: Source) -> Settings:
    """The protocol's defaults, under the model's, the dataset's and the tuned ones."""
    layers = ["overall", "protocol", f"model/{model}"]
    if source.is_standard:
        layers += [f"dataset/{source.name}", f"tuned/{model}/{source.name}"]
    elif source.name == BUNDLED and not source.provenance:  # A copy, as in a checkout of RecBole.
        layers += [f"dataset/{source.name}"]
    return {key: value for layer in layers for key, value in properties.load(layer).items()}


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
