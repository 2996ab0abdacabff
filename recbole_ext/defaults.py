"""Decides whether a run is on multi-behavior data, and which of our defaults it gets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recbole_ext.data.header import Header, read_header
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


def is_multi_behavior(model: str, source: Source, given: Mapping[str, Any]) -> bool:
    """Whether the multi-behavior protocol applies. If not, RecBole handles the data as it would."""
    settings = stock.defaults() | properties.load("overall") | dict(given)
    field = settings["BEHAVIOR_FIELD"]
    named = bool(settings["behaviors"] or settings["target_behavior"])
    if model in MODELS:
        return True
    if field is None:
        return False
    if source.name == BUNDLED:
        return named
    if source.is_standard:
        return True
    if named and model in stock.models():
        return True
    # Whoever loads the behavior column by name and sets no behaviors has their own use for it.
    if not named and field in (settings["load_col"] or {}).get("inter", ()):
        return False
    header = _first_header(source, settings)
    return header is not None and header.find(field) is not None


def multi_behavior_defaults(model: str, source: Source) -> Settings:
    """The protocol's defaults, under the model's, the dataset's and the tuned ones."""
    layers = ["multi_behavior", f"model/{model}"]
    if source.is_standard:
        layers += [f"dataset/{source.name}", f"tuned/{model}/{source.name}"]
    elif source.name == BUNDLED:  # A copy, as in a checkout of RecBole, still has only ratings.
        layers += [f"dataset/{source.name}"]
    return {key: value for layer in layers for key, value in properties.load(layer).items()}


def _first_header(source: Source, settings: Mapping[str, Any]) -> Header | None:
    file = source.inter_files(settings["benchmark_filename"])[0]
    try:
        return read_header(file, settings["field_separator"], settings.get("encoding"))
    except InputError:  # Loading the data reports it; making a Config needs no data.
        return None
