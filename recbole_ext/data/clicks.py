"""Event logs as samples: a user's earlier clicks, a candidate, and whether it was clicked."""

from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.data.known import trained_through
from recbole_ext.data.sampler import NegativeSampler, PopularitySampler
from recbole_ext.data.sequences import cut_histories
from recbole_ext.data.split import Part
from recbole_ext.errors import InputError
from recbole_ext.ops.sorting import stable_order

GAPS = "gap_list"
"""The key of the time from the click before, for each click of a history."""
END = "history_end"
"""A row's history ends here in `ClickDataset.clicks`."""

_EVALUATION_SEED = 0
"""Every model and every seed gets the same held-out negatives."""


def padded_clicks(
    items: np.ndarray, times: np.ndarray | None, offsets: np.ndarray
) -> tuple[torch.Tensor, torch.Tensor]:
    """The items and the gap before each, with the padding at place -1. Users start at `offsets`."""
    gaps = torch.zeros(len(items) + 1)
    if times is not None:
        gaps[1:-1] = torch.from_numpy(np.diff(times))
    gaps[offsets] = 0
    return torch.from_numpy(np.append(items, 0)).long(), gaps


class ClickDataset(BehaviorDataset):
    """A click is an event of the target behavior. docs/models/bdsn.md states how samples are made.

    The training part has no sampled negatives: its loader draws new ones for each epoch.
    """

    keeps_repeats = True
    excludes_purchases = False

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        has_labels = config["BEHAVIOR_FIELD"] == config["LABEL_FIELD"] and len(self.behaviors) > 1
        self.negatives = config["click_negatives"] or ("logged" if has_labels else "uniform")
        self.set_field_property(self.label_field, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)
        self.limit: int = config["MAX_ITEM_LIST_LENGTH"]

        known, self.offsets = self.purchases_by_user(Part.TEST)
        clicks = self.split.where(known)
        self.clicks, self.gaps = padded_clicks(clicks.item, clicks.time, self.offsets)
        """Every click, user by user and oldest first."""

    def build(self) -> list[BehaviorDataset]:
        datasets = super().build()
        self.inter_feat = datasets[Part.TRAIN].inter_feat  # RecBole counts FLOPs on a row of this.
        return datasets

    def _build_part(self, part: Part) -> BehaviorDataset:
        split, through = self.split, trained_through(self.config)
        is_click = split.behavior == split.target
        if part is Part.TRAIN:
            chosen = split.period <= through
        else:
            chosen = np.where(is_click, split.part, split.period) == part
        is_logged = self.negatives == "logged"
        events, ends = self._history_ends(np.flatnonzero(is_click | is_logged))
        if part is Part.TRAIN and not is_logged:  # Nothing leads up to a user's first click.
            chosen[events[np.diff(split.user[events], prepend=-1) > 0]] = False
        events, ends = events[chosen[events]], ends[chosen[events]]

        labels = is_click[events].astype(np.float32)
        rows = self._pairs(events) | {self.label_field: labels, END: ends}
        dataset = self.copy(Interaction({name: torch.from_numpy(c) for name, c in rows.items()}))
        dataset.part = part
        if part is not Part.TRAIN:
            dataset = dataset.with_negatives(np.random.default_rng([_EVALUATION_SEED, part]))
        dataset._check_labels()
        return dataset

    def _history_ends(self, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `events` user by user, and for each the end of the clicks strictly before it.

        A click at the same time may be from the same page, and would give the label away.
        """
        split = self.split
        events = events[stable_order(split.user[events])]
        is_click = split.behavior[events] == split.target
        ends = is_click.cumsum() - is_click
        if split.time is not None:
            steps = (
                np.diff(column[events], prepend=-np.inf) for column in (split.user, split.time)
            )
            ends = np.maximum.accumulate(ends * np.logical_or(*steps))
        return events, ends

    def _check_labels(self) -> None:
        assert self.part is not None
        labels = self.inter_feat[self.label_field]
        if not labels.any():
            raise InputError(f"No user has two clicks in the {self.part.name.lower()} set.")
        if labels.all() and (self.negatives == "logged" or self.part is not Part.TRAIN):
            raise InputError(
                f"The {self.part.name.lower()} set has no negative. Logged ones need times or "
                "pre-split files; click_negatives=uniform samples them."
            )

    def with_negatives(self, rng: np.random.Generator) -> "ClickDataset":
        """Each row, followed by `n_negatives` of the items that its user hasn't clicked by then."""
        if self.negatives == "logged":
            return self
        through = self.part or trained_through(self.config)
        split, count = self.split, self.config["n_negatives"]
        held_out = split.purchases(through) if self.part else False
        own = split.matrix(split.known(through, split.target) | held_out)
        sampler = (
            NegativeSampler(own)
            if self.negatives == "uniform"
            else PopularitySampler(own, self.popularity(Part.TRAIN if self.part else through))
        )
        rows = self.inter_feat.repeat_interleave(1 + count)
        drawn = sampler.draw(self.inter_feat[self.uid_field].numpy(), count, rng)
        rows[self.iid_field].view(-1, 1 + count)[:, 1:] = torch.from_numpy(drawn)
        rows[self.label_field].view(-1, 1 + count)[:, 1:] = 0
        return self.copy(rows[rows[self.iid_field].nonzero().squeeze(1)])

    def histories(self, starts: torch.Tensor, ends: torch.Tensor) -> dict[str, torch.Tensor]:
        """Those ranges of `clicks`, under the keys that sequential models read."""
        places, lengths = cut_histories(starts, ends, self.limit)
        return {
            self.iid_field + self.config["LIST_SUFFIX"]: self.clicks[places],
            self.config["ITEM_LIST_LENGTH_FIELD"]: lengths,
            GAPS: self.gaps[places],
        }

    def __getitem__(self, index: Any, join: bool = True) -> Interaction:
        rows = super().__getitem__(index, join)
        starts = torch.from_numpy(self.offsets)[rows[self.uid_field]]
        rows.update(Interaction(self.histories(starts, rows[END])))
        if self.config["model"] == "DIEN":  # Its auxiliary loss wants a negative for each click.
            field = self.iid_field + self.config["LIST_SUFFIX"]
            drawn = torch.randint_like(rows[field], 1, self.item_num)
            rows[self.config["NEG_PREFIX"] + field] = drawn * (rows[field] > 0)
        return rows
