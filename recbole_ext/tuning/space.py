"""Search spaces: ours in YAML, and RecBole's `.hyper` files. Nothing is evaluated."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from recbole_ext.data.header import open_text
from recbole_ext.errors import InputError
from recbole_ext.settings import properties
from recbole_ext.settings.checks import check_settings
from recbole_ext.settings.parsing import Settings, parse_value, parse_values, read_yaml

Params = dict[str, Any]
"""Settings as Optuna holds them, with each choice as JSON text: it may be a list or a mapping."""

_DEFINE_THE_SCORE = {
    *("model", "dataset", "data_path", "protocol", "eval_args", "metrics", "topk", "valid_metric"),
    *("exclude", "target_behavior", "click_negatives", "n_negatives", "refit"),
}


class Space:
    """For each setting, a list of choices or a range `{low, high}` with `log` or `step`."""

    def __init__(self, model: str, source: str | Path | Mapping[str, Any] | None, fixed: Settings):
        """By default it is the model's own. Settings that are `fixed` are not searched."""
        if source is None:
            if not (source := properties.load(f"search/{model}")):
                raise InputError(f"{model} has no search space of its own. Give one with --space.")
        elif not isinstance(source, Mapping):
            path = Path(source).expanduser()
            source = (read_yaml if path.suffix.lower() in (".yaml", ".yml") else _read_hyper)(path)
        self.entries = {
            key: _checked(model, key, source[key]) for key in source if key not in fixed
        }
        if not self.entries:
            raise InputError("There is nothing to search: the given settings fix the whole space.")
        self.distributions = {key: _distribution(key, self.entries[key]) for key in self.entries}
        self.size = math.prod(map(_size, self.distributions.values()))
        """How many different settings it holds."""

    def settings(self, params: Params) -> Settings:
        return {
            key: json.loads(params[key]) if isinstance(entry, list) else params[key]
            for key, entry in self.entries.items()
        }

    def params(self, settings: Mapping[str, Any]) -> Params:
        """Those of `settings` that are among the choices, or in a range without steps."""
        params: Params = {}
        for key, entry in self.entries.items():
            value = settings[key]
            if isinstance(entry, list):
                if value in entry:
                    params[key] = json.dumps(entry[entry.index(value)])
            elif "step" not in entry and value and entry["low"] <= value <= entry["high"]:
                params[key] = value
        return params


def _checked(model: str, key: str, entry: Any) -> list[Any] | dict[str, Any]:
    def check(value: Any) -> Any:
        return check_settings(model, parse_values({key: value}))[key]

    if key in _DEFINE_THE_SCORE:
        raise InputError(f"{key} can't be searched: the trials' scores would not be comparable.")
    match entry:
        case [_, *_]:
            return [json.loads(text) for text in dict.fromkeys(json.dumps(check(c)) for c in entry)]
        case {"low": low, "high": high, **rest} if rest.keys() <= {"log", "step"}:
            return entry | {"low": check(low), "high": check(high)}
    raise InputError(
        f"The search space can't have {key}: {entry!r}. It takes a list of choices, "
        "or {low: …, high: …} with log: true or a step."
    )


def _distribution(key: str, entry: list[Any] | dict[str, Any]) -> BaseDistribution:
    if isinstance(entry, list):
        return CategoricalDistribution(list(map(json.dumps, entry)))
    is_whole = all(type(value) is int for name, value in entry.items() if name != "log")
    try:
        return (IntDistribution if is_whole else FloatDistribution)(**entry)
    except (ValueError, TypeError) as error:
        raise InputError(f"The search space can't have {key}: {entry!r}. {error}") from None


def _size(distribution: Any) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    if distribution.single():
        return 1
    width = distribution.high - distribution.low
    return round(width / distribution.step) + 1 if distribution.step else math.inf


def _read_hyper(path: Path) -> dict[str, Any]:
    """Lines of `key kind values`. As in hyperopt, `loguniform` takes natural logarithms."""
    space: dict[str, Any] = {}
    with open_text(path, "utf-8") as file:
        lines = [line.lstrip("\ufeff").partition("#")[0].split(maxsplit=2) for line in file]
    for number, words in enumerate(lines, start=1):
        if not words:
            continue
        key, kind, text = (*words, "", "")[:3]
        match kind.lower(), parse_value("", text.strip()):
            case "choice", [*choices]:
                space[key] = choices
            case "uniform", [float() | int() as low, float() | int() as high]:
                space[key] = {"low": float(low), "high": float(high)}
            case "quniform", [low, high, step]:
                space[key] = {"low": low, "high": high, "step": step}
            case "loguniform", [float() | int() as low, float() | int() as high] if high < 700:
                space[key] = {"low": math.exp(min(low, 700)), "high": math.exp(high), "log": True}
            case _:
                raise InputError(
                    f"{path}, line {number} is not `KEY choice [A, B]`, `KEY uniform LOW, HIGH`, "
                    "`KEY quniform LOW, HIGH, STEP` or `KEY loguniform LOW, HIGH`."
                )
    return space
