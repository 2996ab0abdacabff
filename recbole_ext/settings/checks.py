"""Refuses a wrong name with the nearest right one, and a wrong value with its range."""

from collections.abc import Mapping
from functools import cache
from pathlib import PurePath
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from recbole_ext.errors import InputError, did_you_mean
from recbole_ext.settings import properties, stock
from recbole_ext.settings.parsing import Settings
from recbole_ext.settings.schema import RunSettings
from recbole_ext.settings.table import MODELS

_BOUNDS = {"exclusiveMinimum": "above", "minimum": "at least", "maximum": "at most"}
_NOUNS = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "True or False",
    "string": "text",
    "null": "None",
}


def check_model(name: str) -> None:
    if name not in MODELS and name not in stock.models():
        hint = did_you_mean(name, [*MODELS, *stock.models()])
        raise InputError(f"There is no model {name!r}.{hint} `recbole-ext list` shows them all.")


def known_keys(model: str) -> set[str]:
    """The keys that `model` is known to take."""
    return {"model", "dataset", *stock.defaults(model), *properties.load("overall"), *_types(model)}


def check_settings(model: str, given: Mapping[str, Any]) -> Settings:
    """`given` with each value in its proper type, if `model` takes all of it."""
    known, defaults = known_keys(model), stock.defaults(model)
    for key in given:
        # RecBole's models read keys that their YAML doesn't list, and share config files.
        if key not in known and (model in MODELS or key not in stock.all_keys()):
            hint = did_you_mean(key, known | {"config_files", "resume"})
            raise InputError(f"{model} has no setting {key!r}.{hint}")
    checked = {key: _check_value(model, key, given[key], defaults.get(key)) for key in given}
    for metric in checked.get("metrics", ()):
        if metric.lower() not in map(str.lower, stock.metrics()):
            raise InputError(
                f"There is no metric {metric!r}.{did_you_mean(metric, stock.metrics())}"
            )
    return checked


@cache
def _types(model: str) -> dict[str, Any]:
    schemas = [RunSettings, MODELS[model].schema] if model in MODELS else [RunSettings]
    hints = (get_type_hints(schema, include_extras=True) for schema in schemas)
    return {key: hint for types in hints for key, hint in types.items()}


def _check_value(model: str, key: str, value: Any, default: Any) -> Any:
    if hasattr(value, "tolist"):  # Tuning tools hand over NumPy values.
        value = value.tolist()
    elif isinstance(value, PurePath):
        value = str(value)
    # Of a key without a schema, only that a number must stay a number is known.
    unlisted = int | float | list | tuple | None if type(default) in (int, float) else Any
    adapter: TypeAdapter[Any] = TypeAdapter(_types(model).get(key, unlisted))
    try:
        checked = adapter.validate_python(value)
        if isinstance(checked, bool) or not isinstance(value, bool):  # True is no number.
            return checked
    except ValidationError:
        pass
    schema = adapter.json_schema()
    expected = _describe(schema) if key in _types(model) else "a number"
    raise InputError(f"{key} can't be {value!r}: it takes {expected}.")


def _describe(schema: Mapping[str, Any]) -> str:
    """A JSON schema in words."""
    if "anyOf" in schema:
        return ", or ".join(map(_describe, schema["anyOf"]))
    if "enum" in schema:
        return "one of " + ", ".join(map(str, schema["enum"]))
    if "const" in schema:
        return f"only {schema['const']}"
    if "properties" in schema:
        keys = (f"{key} ({_describe(value)})" for key, value in schema["properties"].items())
        return "a mapping with " + ", ".join(keys)
    if "enum" in schema.get("propertyNames", ()):
        return f"a mapping whose keys are each {_describe(schema['propertyNames'])}"
    if schema["type"] == "object":
        return "a mapping"
    if schema["type"] == "array":
        size = f"1 to {schema['maxItems']}" if "maxItems" in schema else "one or more"
        return f"a list of {size} values, each {_describe(schema['items'])}"
    bounds = [
        f"{words} {schema[bound]:.10g}" for bound, words in _BOUNDS.items() if bound in schema
    ]
    return " ".join([_NOUNS[schema["type"]], " and ".join(bounds)]).strip()
