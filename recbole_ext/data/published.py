"""The forms in which benchmarks are published, and the atomic files that each becomes.

A reader takes the catalogue's entry for each file, with the file's bytes as `content`. It returns
each atomic file's lines, by suffix.
"""

import hashlib
import io
import pickle
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NoReturn

from recbole_ext.data.source import PARTS
from recbole_ext.errors import InputError

File = dict[str, Any]
Tables = dict[str, list[str]]

_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.1
"""Of what is not the test."""


def _pairs(files: list[File]) -> Tables:
    """`user item` lines, in a file for each behavior and part."""
    train, valid, test = (
        [
            "\t".join((*line.split(), file["behavior"]))
            for file in files
            if file["part"] == part
            for line in file["content"].decode("ascii").splitlines()
        ]
        for part in PARTS
    )
    held_out = {*valid, *test}  # Taobao's training file repeats its validation pairs.
    train = [row for row in train if row not in held_out]
    return _parts("user_id:token\titem_id:token\tbehavior:token", train, valid, test)


def _sessions(files: list[File]) -> Tables:
    """SR-GNN's pickles: whole training sessions in time order, and the test's prefixes."""
    content = {file["part"]: _PlainUnpickler(io.BytesIO(file["content"])).load() for file in files}
    sessions, n_known = content["train"], len(content["train"])
    shorter = None  # A session's prefixes come longest first, down to one click.
    for prefix, target in zip(*content["test"], strict=True):
        if shorter is None:
            sessions.append([*prefix, target])
        elif [*prefix, target] != shorter:
            raise InputError("The test samples are not every prefix of whole sessions.")
        shorter = prefix if len(prefix) > 1 else None

    n_train = n_known - round(_VALIDATION_SHARE * n_known)
    parts = range(n_train), range(n_train, n_known), range(n_known, len(sessions))
    rows = ([f"{number}\t{item}" for number in part for item in sessions[number]] for part in parts)
    return _parts("session_id:token\titem_id:token", *rows)


def _lists(files: list[File]) -> Tables:
    """CiteULike's `count item item …` lines, one for each user and each tag, split 72/8/20."""
    lists = {
        file["holds"]: [line.split()[1:] for line in file["content"].decode("ascii").splitlines()]
        for file in files
    }
    rows = [f"{user}\t{item}" for user, items in enumerate(lists["users"]) for item in items]
    # A hash shuffles alike on every machine and with every library version.
    rows.sort(key=lambda row: hashlib.sha256(row.encode()).digest())
    n_known = round((1 - _TEST_SHARE) * len(rows))
    n_train = n_known - round(_VALIDATION_SHARE * n_known)
    parts = rows[:n_train], rows[n_train:n_known], rows[n_known:]

    tags = defaultdict(list)
    for tag, items in enumerate(lists["tags"]):
        for item in items:
            tags[item].append(str(tag))
    tagged = [f"{item}\t{' '.join(tags[item])}" for item in sorted(tags, key=int)]
    return _parts("user_id:token\titem_id:token", *parts) | {
        "item": ["item_id:token\ttags:token_seq", *tagged]
    }


def _parts(header: str, *parts: list[str]) -> Tables:
    return {f"{name}.inter": [header, *rows] for name, rows in zip(PARTS, parts, strict=True)}


class _PlainUnpickler(pickle.Unpickler):
    """Reads lists and numbers. A pickle can run code only through a global."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise InputError(f"The file should hold plain lists, but asks for {module}.{name}.")


READERS: dict[str, Callable[[list[File]], Tables]] = {
    "pairs": _pairs,
    "sessions": _sessions,
    "lists": _lists,
}
