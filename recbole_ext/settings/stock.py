"""What the installed RecBole offers, read from its files because importing it takes seconds."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from recbole_ext.settings.parsing import Settings, read_yaml

_CLASS = re.compile(r"^class (\w+)", re.MULTILINE)
_CONFIG_KEY = re.compile(r"""config(?:_dict)?(?:\[|\.get\()\s*["'](\w+)["']""")


@cache
def root() -> Path:
    """The folder of the `recbole` package."""
    spec = find_spec("recbole")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("recbole_ext needs RecBole, which is not installed.")
    return Path(spec.origin).parent


@cache
def models() -> list[str]:
    """The names of RecBole's models: each is the class that its file is named after."""
    return sorted(
        name
        for path in root().glob("model/*_recommender/*.py")
        for name in _CLASS.findall(path.read_text("utf-8"))
        if name.lower() == path.stem
    )


@cache
def metrics() -> list[str]:
    """The names of RecBole's metrics."""
    return _CLASS.findall((root() / "evaluator/metrics.py").read_text("utf-8"))


def defaults(model: str | None = None) -> Settings:
    """RecBole's general defaults, and those of `model` if it is one of RecBole's."""
    names = "overall", "dataset/sample", f"model/{model}"
    paths = [root() / f"properties/{name}.yaml" for name in names]
    return {k: v for path in paths if path.is_file() for k, v in read_yaml(path).items()}


@cache
def all_keys() -> frozenset[str]:
    """Every key that some part of RecBole reads or has a default for."""
    read = (
        key for path in root().rglob("*.py") for key in _CONFIG_KEY.findall(path.read_text("utf-8"))
    )
    files = (path for path in root().glob("properties/**/*.yaml") if "url" not in path.stem)
    return frozenset(read).union(*map(read_yaml, files))


def dataset_urls() -> dict[str, str]:
    """The datasets that RecBole's authors host."""
    return read_yaml(root() / "properties/dataset/url.yaml")
