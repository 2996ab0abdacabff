"""The servable model's files. docs/serving.md states the format. Nothing in it is a pickle."""

import json
import zlib
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
from pydantic import TypeAdapter, ValidationError
from torch import Tensor

from recbole_ext.errors import InputError
from recbole_ext.files import new_folder, read_versioned_json, write_atomically, write_json
from recbole_ext.settings.table import MODELS

FORMAT = 1
FOLDER = "model"
"""Its name in a run's folder."""
_MANIFEST, _IDS, _TENSORS = "manifest.json", "ids.json", "tensors.safetensors"

Exclude = Literal["purchased", "visited", "nothing"]


@dataclass(frozen=True)
class Manifest:
    model: str
    dataset: str
    settings: dict[str, Any]
    """Those that the model's constructor reads."""
    behaviors: list[str]
    exclude: Exclude
    """What evaluation left out of its rankings."""


@dataclass(frozen=True)
class Stored:
    manifest: Manifest
    ids: dict[str, list[str]]
    """`users` and `items`, by index. Index 0 is padding."""
    tensors: dict[str, dict[str, Tensor]]
    """By group and name."""

    def save(self, folder: Path) -> None:
        flat = {
            f"{group}/{name}": tensor.detach().cpu().contiguous().clone()
            for group, tensors in self.tensors.items()
            for name, tensor in tensors.items()
        }
        contents = {_IDS: json.dumps(self.ids).encode(), _TENSORS: safetensors.torch.save(flat)}
        checksums = {name: zlib.crc32(content) for name, content in contents.items()}
        checksums[_MANIFEST] = _checksum(self.manifest)
        with new_folder(folder) as draft:
            for name, content in contents.items():
                write_atomically(draft / name, content)
            fields = {"format": FORMAT, **asdict(self.manifest), "crc32": checksums}
            write_json(draft / _MANIFEST, fields)

    @classmethod
    def load(cls, path: Path) -> "Stored":
        """`path` is a run's folder, or the model's own."""
        folder = _find(path)
        fields = read_versioned_json(folder / _MANIFEST, FORMAT)
        try:
            manifest = TypeAdapter(Manifest).validate_python(fields)
            checksums = TypeAdapter(dict[str, int]).validate_python(fields.get("crc32"))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "crc32"
            raise InputError(f"{folder / _MANIFEST} is damaged: {place}: {first['msg']}.") from None

        contents = {name: _read(folder / name) for name in (_IDS, _TENSORS)}
        found = {name: zlib.crc32(content) for name, content in contents.items()}
        for name, checksum in ({_MANIFEST: _checksum(manifest)} | found).items():
            if checksum != checksums.get(name):
                raise InputError(f"{folder / name} is damaged: its checksum is not the saved one.")
        if manifest.model not in MODELS:
            raise InputError(f"{folder} holds {manifest.model}, which needs a newer recbole_ext.")

        tensors: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in safetensors.torch.load(contents.pop(_TENSORS)).items():
            group, name = key.split("/", 1)
            tensors[group][name] = tensor
        return cls(manifest, json.loads(contents[_IDS]), tensors)


def _checksum(manifest: Manifest) -> int:
    return zlib.crc32(json.dumps(asdict(manifest), sort_keys=True).encode())


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None


def _find(path: Path) -> Path:
    for folder in path / FOLDER, path:
        if (folder / _MANIFEST).is_file():
            return folder
    if not (path / "run.json").is_file():
        raise InputError(f"{path} is neither a run's folder nor a saved model's.")
    raise InputError(
        f"{path} has no servable model. If it is a run of one of recbole_ext's own models, "
        f"`recbole-ext train --resume={path}` finishes it and saves one."
    )
