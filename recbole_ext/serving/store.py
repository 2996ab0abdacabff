"""The servable model's files. docs/serving.md states the format. Nothing in it is a pickle."""

import json
import os
import shutil
import zlib
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
import torch
from pydantic import TypeAdapter, ValidationError
from torch import Tensor

from recbole_ext.errors import InputError
from recbole_ext.files import (
    SERVABLE,
    blocks_of,
    new_folder,
    read_versioned_json,
    write_atomically,
    write_json,
)
from recbole_ext.settings.table import MODELS

FORMAT = 1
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
            f"{group}/{name}": tensor.detach().cpu().contiguous().numpy()
            for group, tensors in self.tensors.items()
            for name, tensor in tensors.items()
        }
        with new_folder(folder) as draft:
            write_atomically(draft / _IDS, json.dumps(self.ids).encode())
            _write_tensors(draft / _TENSORS, flat)
            checksums = {name: _file_checksum(draft / name) for name in (_IDS, _TENSORS)}
            checksums[_MANIFEST] = _checksum(self.manifest)
            fields = {"format": FORMAT, **asdict(self.manifest), "crc32": checksums}
            write_json(draft / _MANIFEST, fields)

    @classmethod
    def load(cls, path: str | Path) -> "Stored":
        """`path` is a run's folder, or the model's own."""
        folder = _find(Path(path).expanduser())
        fields = read_versioned_json(folder / _MANIFEST, FORMAT)
        try:
            manifest = TypeAdapter(Manifest).validate_python(fields)
            checksums = TypeAdapter(dict[str, int]).validate_python(fields.get("crc32"))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "crc32"
            raise InputError(f"{folder / _MANIFEST} is damaged: {place}: {first['msg']}.") from None

        found = {name: _file_checksum(folder / name) for name in (_IDS, _TENSORS)}
        for name, checksum in ({_MANIFEST: _checksum(manifest)} | found).items():
            if checksum != checksums.get(name):
                raise InputError(f"{folder / name} is damaged: its checksum is not the saved one.")
        if manifest.model not in MODELS:
            raise InputError(f"{folder} holds {manifest.model}, which needs a newer recbole_ext.")

        tensors: dict[str, dict[str, Tensor]] = defaultdict(dict)
        # Read into memory: a mapped file could change under a running server.
        for key, array in safetensors.numpy.load_file(folder / _TENSORS).items():
            group, name = key.split("/", 1)
            tensors[group][name] = torch.from_numpy(array)
        return cls(manifest, json.loads((folder / _IDS).read_bytes()), tensors)


def _checksum(manifest: Manifest) -> int:
    return zlib.crc32(json.dumps(asdict(manifest), sort_keys=True).encode())


def _file_checksum(path: Path) -> int:
    try:
        return reduce(lambda checksum, block: zlib.crc32(block, checksum), blocks_of(path), 0)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None


def _write_tensors(path: Path, arrays: dict[str, np.ndarray]) -> None:
    try:
        safetensors.numpy.save_file(arrays, path)
    except safetensors.SafetensorError as error:
        raise OSError(f"Can't write {path}: {error}") from error
    shutil.copymode(path.with_name(_IDS), path)  # It comes readable by its owner alone.
    with path.open("ab") as file:
        os.fsync(file.fileno())


def _find(path: Path) -> Path:
    for folder in path / SERVABLE, path:
        if (folder / _MANIFEST).is_file():
            return folder
    if not (path / "run.json").is_file():
        raise InputError(f"{path} is neither a run's folder nor a saved model's.")
    raise InputError(
        f"{path} has no servable model. If it is a run of one of recbole_ext's own models, "
        f"`recbole-ext train --resume={path}` finishes it and saves one."
    )
