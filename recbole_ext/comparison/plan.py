"""Which runs a comparison needs. Nothing here imports RecBole."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from recbole_ext.errors import InputError
from recbole_ext.experiment.request import checked
from recbole_ext.settings import properties, stock
from recbole_ext.settings.checks import check_model, check_settings, known_keys
from recbole_ext.settings.parsing import Settings, read_yaml
from recbole_ext.settings.table import MODELS, task_of

MAX_SEEDS = 100
_SHARED = "dataset", "data_path", "refit", "seed", "output_dir", "checkpoint_dir"
"""What a model's own file has no say in, though `tune` may have written it there."""


@dataclass(frozen=True)
class Contender:
    label: str
    settings: Settings
    ablates: str | None = None
    """The label of the whole model, if this is one of its ablations."""


def contenders(models: str | Iterable[str], shared: Settings, ablations: bool) -> list[Contender]:
    """Each of `models` is a name, or `NAME:FILE` with a YAML file of that model's settings."""
    texts = (
        str(text).strip() for text in (models.split(",") if isinstance(models, str) else models)
    )
    named = [text.partition(":")[::2] for text in dict.fromkeys(texts) if text]
    if not named:
        raise InputError("Name the models, as in --models=TSL_MBR,BPR.")
    counts = Counter(model for model, _ in named)
    for model in counts:
        check_model(model)
    shared = _on_one_task(shared, list(counts))
    for key in shared:
        if not any(_takes(model, key) for model in counts):
            check_settings(named[0][0], {key: shared[key]})

    found = []
    for model, file in named:
        own = read_yaml(Path(file).expanduser()) if file else {}
        if own.get("model", model) != model:
            raise InputError(f"{file} holds settings for {own['model']}, not for {model}.")
        settings = {key: shared[key] for key in shared if _takes(model, key)} | {"model": model}
        settings |= {key: own[key] for key in own if key not in _SHARED}
        label = f"{model} ({_name_of(Path(file))})" if file and counts[model] > 1 else model
        found.append(Contender(label, settings))
        if ablations:
            found += _ablations(found[-1])
    if ablations and len(found) == len(named):
        papers = ", ".join(properties.names("ablations"))
        raise InputError(f"None of these models has ablations. {papers} have.")
    if len({contender.label for contender in found}) < len(found):
        raise InputError("Two files of one model have names too alike to tell apart.")
    return [replace(contender, settings=checked(contender.settings)) for contender in found]


def seed_list(seeds: Any, first: int) -> list[int]:
    """A number stands for that many seeds from `first` on."""
    if type(seeds) is int and 0 < seeds <= MAX_SEEDS:
        return list(range(first, first + seeds))
    is_list = isinstance(seeds, list | tuple) and 0 < len(seeds) <= MAX_SEEDS
    if is_list and all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds):
        return list(dict.fromkeys(seeds))
    raise InputError(
        f"seeds can't be {seeds!r}: it takes a count from 1 to {MAX_SEEDS}, or a list like 1,2,3."
    )


def _on_one_task(shared: Settings, models: list[str]) -> Settings:
    """All follow the protocol, with one catalogue. Beside BDSN, all predict clicks."""
    if shared.get("protocol") is False:
        raise InputError("A comparison needs identical splits, so it can't have protocol=False.")
    common: Settings = {"protocol": True}
    if any(properties.load(f"model/{model}").get("cold_items") for model in models):
        common["cold_items"] = True
    if "clicks" in map(task_of, models) and isinstance(shared.get("eval_args", {}), dict):
        shared = shared | {"eval_args": {"mode": "labeled"} | shared.get("eval_args", {})}
    return shared | {key: common[key] for key in common if shared.get(key) is None}


def _name_of(file: Path) -> str:
    """Fit for any table. Every study calls its result best.yaml, so its folder names that."""
    return re.sub(
        r"[^\w.-]+", "-", file.resolve().parent.name if file.stem == "best" else file.stem
    )


def _takes(model: str, key: str) -> bool:
    return key in known_keys(model) or (model not in MODELS and key in stock.all_keys())


def _ablations(whole: Contender) -> list[Contender]:
    variants = properties.load(f"ablations/{whole.settings['model']}")
    return [
        Contender(whole.label + suffix, whole.settings | changes, whole.label)
        for suffix, changes in variants.items()
    ]
