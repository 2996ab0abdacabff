"""Stored files. Writing is whole or not at all, whenever the process dies or the disk fills."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from recbole_ext.errors import InputError, check_format

SERVABLE = "model"
"""The name of the servable model in a run's folder."""


def unique_name(stem: str) -> str:
    """`stem`, the time, and enough randomness that parallel runs never share a name."""
    return f"{stem}-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}"


def dataset_digest(folder: str | Path, name: str) -> str:
    """Changes with any byte of a dataset's atomic files: times, tags and features too."""
    digest = hashlib.sha256()
    for path in sorted(Path(folder).iterdir()):
        if path.name.startswith(f"{name}.") and path.is_file():
            for block in blocks_of(path):
                digest.update(block)
    return digest.hexdigest()[:16]


def blocks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            yield block


def is_taken(path: Path) -> bool:
    """Whether `path` is a file, or a folder with more than hidden locks and drafts in it."""
    return path.is_file() or any(path.glob("[!.]*"))


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` in one step. One process at a time may write a path."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=2).encode())


def read_versioned_json(path: Path, supported: int) -> dict[str, Any]:
    """A JSON object whose `format` is the `supported` version."""
    try:
        content = json.loads(path.read_bytes())
        found = content["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None
    check_format(path, found, supported)
    return content


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Keep other processes out of their own `locked(path)`. Without `wait`, refuse at once."""
    lock = path.with_name(f".{path.name}.lock")
    try:
        held = FileLock(lock).acquire(timeout=None if wait else 0)
    except Timeout:
        raise InputError(f"Another process is working on {path}.") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder that takes the place of `path` if the block succeeds.

    Call it inside `locked(path)`. A draft that a killed process left is cleared.
    """
    draft, old = (path.with_name(f".{path.name}.{state}") for state in ("partial", "old"))
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            shutil.rmtree(old, ignore_errors=True)
            path.rename(old)
        draft.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
