"""Makes the servable model from a trained one and its data."""

from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import torch
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.data.interaction import cat_interactions
from torch import Tensor, nn

from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.data.known import served_through, trained_through
from recbole_ext.data.split import Split
from recbole_ext.models.base import EmbeddingRecommender
from recbole_ext.models.session_base import SessionRecommender
from recbole_ext.ops.sessions import Sessions
from recbole_ext.serving.store import Manifest, Stored
from recbole_ext.settings.table import MODELS

_GENERAL_KEYS = (
    *("USER_ID_FIELD", "ITEM_ID_FIELD", "LABEL_FIELD", "ITEM_LIST_LENGTH_FIELD"),
    *("LIST_SUFFIX", "NEG_PREFIX", "behavior_values", "train_batch_size", "trained_through"),
    "exclude",
)


@torch.no_grad()
def save_model(folder: Path, config: Config, model: Any, train: Dataset, valid: Dataset) -> None:
    entry, is_ours = MODELS[config["model"]], isinstance(train, BehaviorDataset)
    tensors = {
        "weights": model.eval().state_dict(),
        "vectors": _vectors(model),
        **model.servable_tensors(),
        "events": _events(train.split, config) if is_ours else _last_prefixes(config, train, valid),
    }
    if model.reads_repeats and train.split.repeats:
        tensors["repeats"] = _events(train.split.repeats, config)
    if entry.task == "tags":
        tensors["tags"] = {"pairs": torch.from_numpy(np.stack(train.item_tags().nonzero()))}
    if entry.task == "clicks":  # The numbers keep the features in order.
        for side, table in ("user", train.get_user_feature()), ("item", train.get_item_feature()):
            tensors[side] = {f"{n:04}/{name}": table[name] for n, name in enumerate(table.columns)}

    manifest = Manifest(
        config["model"],
        config["dataset"],
        {key: config[key] for key in (*_GENERAL_KEYS, *get_type_hints(entry.schema))},
        train.behaviors if is_ours else ["event"],
        (config["exclude"] or "purchased") if is_ours and train.excludes_purchases else "nothing",
    )
    fields = {"users": train.uid_field, "items": train.iid_field}
    ids = {side: list(map(str, train.field2id_token[field])) for side, field in fields.items()}
    Stored(manifest, ids, tensors).save(folder)


def _vectors(model: nn.Module) -> dict[str, Tensor]:
    if isinstance(model, EmbeddingRecommender):
        return dict(zip(("users", "items"), model.current_vectors(), strict=True))
    items = model.item_table() if isinstance(model, SessionRecommender) else None
    return {} if items is None else {"items": items}


def _events(split: Split, config: Config) -> dict[str, Tensor]:
    through = served_through(config)
    kept = (split.period <= through) | ((split.behavior == split.target) & (split.part <= through))
    return {name: torch.from_numpy(c) for name, c in split.where(kept).columns().items()}


def _last_prefixes(config: Config, train: Dataset, valid: Dataset) -> dict[str, Tensor]:
    """RecBole's own dataset keeps prefixes, not events. A user's last one stands for them."""
    parts = [train] if trained_through(config) else [train, valid]
    rows = cat_interactions([part.inter_feat for part in parts if len(part)])
    users = rows[train.uid_field].numpy()
    rows = rows[len(users) - 1 - np.unique(users[::-1], return_index=True)[1]]
    padded, lengths = rows[train.item_id_list_field], rows[config["ITEM_LIST_LENGTH_FIELD"]]
    clicks = Sessions(padded, lengths, padded.shape[1])
    owners = rows[train.uid_field][clicks.restore.argsort()][clicks.owner]
    events = {
        "user": torch.cat([owners, rows[train.uid_field]]),
        "item": torch.cat([clicks.items, rows[train.iid_field]]),
    }
    zeros = torch.zeros(len(events["user"]), dtype=torch.int8)
    return events | dict.fromkeys(["behavior", "part", "period"], zeros)
