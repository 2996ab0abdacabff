"""Settings as users write them, on a command line or in YAML. Nothing is evaluated."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from recbole_ext.errors import InputError

Settings = dict[str, Any]

_WORDS = {"true": True, "false": False, "null": None, "~": None}
# Names, paths and RecBole's intervals, which may look like numbers or lists.
_TEXT_KEY = re.compile(r"model|dataset|resume|space|config_files|gpu_id|.*_(dir|path|num_interval)")


class _Loader(yaml.SafeLoader):
    """Safe YAML in which `1e-3` is a number, as it is to RecBole."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def parse_value(key: str, text: str) -> Any:
    """A Python literal, or a YAML word, list or mapping. Anything else stays text."""
    if text.lower() in _WORDS or text == "None":
        return _WORDS.get(text.lower())
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        value = text
    if _TEXT_KEY.fullmatch(key):
        return value if isinstance(value, str) else text
    if value is text and text.startswith(("[", "{")):
        try:
            return yaml.load(text, _Loader)
        except yaml.YAMLError:
            return text
    return value


def parse_values(settings: Mapping[str, Any]) -> Settings:
    """`settings` with each text value parsed."""
    return {k: parse_value(k, v) if isinstance(v, str) else v for k, v in settings.items()}


def split_arguments(arguments: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Each `--key=value`, `--key value` and bare `--key` as two texts, and the other words."""
    pairs, others = [], []
    pending = list(reversed(arguments))
    while pending:
        argument = pending.pop()
        if not argument.startswith("--"):
            others.append(argument)
            continue
        key, equals, text = argument[2:].partition("=")
        if not equals:
            text = pending.pop() if pending and not pending[-1].startswith("--") else "True"
        pairs.append((key, text))
    return pairs, others


def parse_arguments(arguments: Sequence[str]) -> Settings:
    """The settings on a command line that holds nothing else."""
    pairs, others = split_arguments(arguments)
    if others:
        raise InputError(
            f"{others[0]!r} belongs to no setting. Write --key=value or --key value, "
            "and quote a value that holds spaces."
        )
    texts: dict[str, str] = {}
    for key, text in pairs:
        if texts.setdefault(key, text) != text:
            raise InputError(f"--{key} is given twice, as {texts[key]!r} and as {text!r}.")
    return parse_values(texts)


def read_yaml(path: Path) -> Settings:
    """The mapping in a YAML file."""
    try:
        settings = deepcopy(_parse_yaml(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(settings, dict | None):
        raise InputError(f"{path} must hold `key: value` lines.")
    return {str(key): value for key, value in (settings or {}).items()}


@lru_cache(maxsize=256)
def _parse_yaml(content: bytes) -> Any:
    """Making one Config reads the same defaults dozens of times."""
    return yaml.load(content, _Loader)


def read_config_files(files: str | Path | Iterable[str | Path] | None) -> Settings:
    """The settings of several files, the last one winning. Text may list them, with spaces."""
    if isinstance(files, str | Path):
        files = [files] if Path(files).exists() else str(files).replace(",", " ").split()
    return {key: value for file in files or () for key, value in read_yaml(Path(file)).items()}
