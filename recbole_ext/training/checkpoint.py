"""Checkpoints: RecBole's dictionary, with one more entry for what it lacks.

Like RecBole's own they are pickles, so load only those that you trust.
"""

import io
import pickle
import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.data.dataloader import AbstractDataLoader
from recbole.data.dataset import Dataset

from recbole_ext import ranks
from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.errors import InputError, check_format
from recbole_ext.files import write_atomically

FORMAT = 1
EXTRAS = "recbole_ext"
Checkpoint = dict[str, Any]


def save(path: str | Path, state: Checkpoint, extras: dict[str, Any]) -> None:
    buffer = io.BytesIO()  # `torch.save` would hide a full disk behind an error of its own.
    torch.save(state | {EXTRAS: {"format": FORMAT, **extras}}, buffer, pickle_protocol=4)
    write_atomically(Path(path), buffer.getbuffer())


@ranks.by_leader
def load(path: str | Path, device: torch.device | str = "cpu") -> Checkpoint:
    """Read a checkpoint. One that RecBole wrote by itself has no `EXTRAS`."""
    with Path(path).open("rb") as file:
        try:
            state = torch.load(file, map_location=device, weights_only=False)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"{path} is damaged, or is not a checkpoint: {error}") from error
    if EXTRAS in state:
        check_format(path, state[EXTRAS]["format"], FORMAT)
    return state


def describe_data(dataset: Dataset) -> dict[str, Any]:
    """What ties a checkpoint to its data. Entry i of an id map is the id of index i."""
    checksum = dataset.checksum() if isinstance(dataset, BehaviorDataset) else None
    return {"id_maps": dict(dataset.field2id_token), "checksum": checksum}


def check_ids(state: Checkpoint, dataset: Dataset) -> None:
    """Refuse data whose indices stand for other ids than those that the weights learned."""
    for field, ids in state.get(EXTRAS, {}).get("id_maps", {}).items():
        if not np.array_equal(ids, dataset.field2id_token.get(field, ids)):
            raise InputError(
                f"The {field} values in {dataset.dataset_path} are not those that this checkpoint "
                "was trained on, or come in another order. Restore the data, or train again."
            )


def check_data(state: Checkpoint, dataset: Dataset) -> None:
    """Refuse anything but the very events and split that the weights learned."""
    check_ids(state, dataset)
    if state[EXTRAS]["checksum"] != describe_data(dataset)["checksum"]:
        raise InputError("The events or their split changed since the checkpoint was saved.")


def random_state(loader: AbstractDataLoader) -> dict[str, Any]:
    """Every source of randomness that training draws on."""
    return {
        "python": random.getstate(),
        "numpy": np.random.get_state(),  # noqa: NPY002 - RecBole samples from the global state.
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [],
        "loader": [generator.get_state() for generator in _generators(loader)],
    }


def restore_random_state(state: dict[str, Any], loader: AbstractDataLoader) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])  # noqa: NPY002
    torch.set_rng_state(state["torch"])
    torch.cuda.set_rng_state_all(state["cuda"])
    for generator, saved in zip(_generators(loader), state["loader"], strict=True):
        generator.set_state(saved)


def _generators(loader: AbstractDataLoader) -> list[torch.Generator]:
    """A knowledge-graph loader is two loaders in one."""
    inner = [part for part in vars(loader).values() if isinstance(part, AbstractDataLoader)]
    return [part.generator for part in inner or [loader]]
