"""Event logs as RecBole datasets."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
import torch
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_ext.allocator import reusing_memory
from recbole_ext.data import catalogue
from recbole_ext.data.events import UNUSED, index_behaviors, index_ids, read_events
from recbole_ext.data.known import KnownEvents, trained_through
from recbole_ext.data.sizes import guess_rows, loading_needs
from recbole_ext.data.source import Source
from recbole_ext.data.split import Part, split_events
from recbole_ext.data.tags import listed_items, read_tags
from recbole_ext.errors import InputError
from recbole_ext.memory import allowed_bytes, require

_NO_FILTER = None, "[0,inf)"


class BehaviorDataset(KnownEvents, Dataset):
    """A log of one behavior or several, split by the protocol.

    `inter_feat` holds purchases alone, which is what a single-behavior model expects. The
    catalogue is every user and item of the files, whichever behaviors are in use.
    """

    keeps_repeats = False
    excludes_purchases = True
    """Whether a ranking leaves out what the user has bought before."""
    part: Part | None = None
    """Which of `build`'s datasets this is."""
    _tags: sp.csr_array | None = None

    @reusing_memory()
    def _from_scratch(self) -> None:
        self._get_preset()
        self._get_field_from_config()
        self._load_events()
        self._check_split()
        self.inter_feat = pd.DataFrame(self._pairs(self.split.behavior == self.split.target))
        self._load_side_features()

    def _load_events(self) -> None:
        source = Source(self.dataset_name, Path(self.dataset_path))
        if source.needs_fetching:
            catalogue.fetch(source, self.config["show_progress"])
        files = source.inter_files(self.benchmark_filename_list)
        needs = loading_needs(sum(map(guess_rows, files)))
        require(f"Loading {source.name}", needs, allowed_bytes(self.config["memory_limit"]))
        events, texts = read_events(files, self.config)
        events = self._filter_by_counts(events)

        cold = (
            {"item": listed_items(self._item_file, self.config)}
            if self.config["cold_items"]
            else {}
        )
        for column, field in ("user", self.uid_field), ("item", self.iid_field):
            codes = events[column].to_numpy()
            events[column], ids = index_ids(codes, texts.pop(column), cold.get(column))
            tokens = ["[PAD]", *ids]
            self.field2id_token[field] = np.array(tokens, dtype=object)
            self.field2token_id[field] = {token: index for index, token in enumerate(tokens)}
            self.set_field_property(field, FeatureType.TOKEN, FeatureSource(f"{column}_id"), 1)
        events["behavior"], self.behaviors = index_behaviors(
            events["behavior"].to_numpy(), texts["behavior"], self.config
        )
        events = events[events["behavior"] != UNUSED]
        pa.default_memory_pool().release_unused()  # Arrow would keep what the text took.

        shape, target = (self.user_num, self.item_num), len(self.behaviors) - 1
        self.rule = self.config["eval_args"]["split"] if len(files) == 1 else None
        self.split = split_events(events, shape, target, self.rule, self.keeps_repeats)
        self.by_session = self._holds_out_sessions()
        """Whether whole sessions are held out, so that each of their clicks is a target."""
        if repeats := len(events) - len(self.split.user):
            self.logger.info("Merged %d repeated events into the earliest of each.", repeats)

    def _filter_by_counts(self, events: pd.DataFrame) -> pd.DataFrame:
        """RecBole's k-core settings, counting the rows of every behavior."""
        intervals = {
            column: self._parse_intervals_str(interval)
            for column in ("user", "item")
            if (interval := self.config[f"{column}_inter_num_interval"]) not in _NO_FILTER
        }
        while intervals:
            kept = np.ones(len(events), bool)
            for column, interval in intervals.items():
                codes = events[column].to_numpy()
                kept &= self._within_intervals(np.bincount(codes)[codes], interval)
            if not kept.any():
                raise InputError(
                    "user_inter_num_interval and item_inter_num_interval leave no event."
                )
            if kept.all():
                break
            events = events[kept]
        return events

    def _holds_out_sessions(self) -> bool:
        is_asked = "sessions" in self.config["eval_args"]["split"]
        if is_asked or self.rule is not None:
            return is_asked
        trains = np.zeros(self.user_num, bool)
        trains[self.split.user[self.split.part == Part.TRAIN]] = True
        held_out = self.split.user[self.split.part != Part.TRAIN]
        return self.keeps_repeats and len(held_out) > 0 and not trains[held_out].any()

    def _check_split(self) -> None:
        target = self.behaviors[-1]
        if self.by_session and not self.keeps_repeats:
            raise InputError(
                f"{self.config['model']} is not a sequential model, and this split holds out whole "
                "sessions. Choose another split, as in --eval_args='{split: {LS: valid_and_test}}'."
            )
        for part in Part.VALID, Part.TEST:
            if not self.split.purchases(part).any():
                if self.rule is None:
                    cause = "its file has none that is not a repeat of an earlier one"
                elif self.by_session:
                    cause = "there are too few sessions"
                else:
                    cause = "no user has three" if "LS" in self.rule else "none falls in its time"
                raise InputError(f"The {part.name.lower()} set has no {target!r} event: {cause}.")
        for index, name in enumerate(self.behaviors):
            if not self.split.known(Part.TRAIN, index).any():
                problem = f"The behavior {name!r} is empty in training: all its events come later."
                if name == target:
                    raise InputError(problem)
                self.logger.warning(problem)

    def _load_side_features(self) -> None:
        """Load the `.user` and `.item` columns that `load_col` names, for the catalogue's ids."""
        for side, id_key in ("user", "uid_field"), ("item", "iid_field"):
            field = getattr(self, id_key)
            features = self._load_user_or_item_feat(
                self.dataset_name, self.dataset_path, FeatureSource(side), id_key
            )
            if features is not None:
                features[field] = features[field].map(self.field2token_id[field])
                features = features.dropna(subset=field).astype({field: int}).sort_values(field)
                features = features.reset_index(drop=True)
            setattr(self, f"{side}_feat", features)
        self._load_additional_feat(self.dataset_name, self.dataset_path)
        self.feat_name_list = self._build_feat_name_list()
        self._init_alias()
        for field in self._rest_fields:
            self._remap(self._get_remap_list([field]))
        self._user_item_feat_preparation()
        self._fill_nan()
        self._normalize()
        self._discretization()

    def _pairs(self, chosen: np.ndarray) -> dict[str, np.ndarray]:
        return {
            self.uid_field: self.split.user[chosen].astype(np.int64),
            self.iid_field: self.split.item[chosen].astype(np.int64),
        }

    def build(self) -> list["BehaviorDataset"]:
        """The training, validation and test datasets."""
        if isinstance(self.inter_feat, pd.DataFrame):
            Dataset._change_feat_format(self)
        return [self._build_part(part) for part in Part]

    def _build_part(self, part: Part) -> "BehaviorDataset":
        if part is Part.TRAIN:
            chosen = self.split.known(trained_through(self.config), self.split.target)
        else:
            chosen = self.split.purchases(part)
        dataset = self.copy(
            Interaction({f: torch.from_numpy(c) for f, c in self._pairs(chosen).items()})
        )
        dataset.part = part
        return dataset

    def item_tags(self) -> sp.csr_array:
        if self._tags is None:
            self._tags = read_tags(
                self._item_file, self.config, self.field2id_token[self.iid_field]
            )
        return self._tags

    @property
    def _item_file(self) -> Path:
        return Path(self.dataset_path, f"{self.dataset_name}.item")

    def queries(self) -> np.ndarray:
        """For each row, the number of the ranking that should list its item."""
        if self.by_session:
            return np.arange(len(self))
        return np.unique(self.inter_feat[self.uid_field].numpy(), return_inverse=True)[1]

    def excluded(self, part: Part) -> sp.csr_array:
        """The items that a ranking for `part` leaves out, as users × items."""
        chosen = self.split.purchases_before(part)
        if self.config["exclude"] == "visited":
            chosen |= self.split.visits(Part(max(part - 1, Part.TRAIN)))
        return self.split.matrix(chosen)

    def checksum(self) -> str:
        """Tells one set of events, or one split of them, from another."""
        digest = hashlib.sha256()
        split = self.split
        for column in split.user, split.item, split.behavior, split.part, split.period:
            digest.update(column.tobytes())
        return digest.hexdigest()[:16]
