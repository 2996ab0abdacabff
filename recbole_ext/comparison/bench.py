"""The test set that all of a comparison's runs share, and what their predictions score on it."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from recbole.config import Config
from recbole.data import create_dataset
from recbole.evaluator import Evaluator
from recbole.evaluator.collector import DataStruct
from recbole.utils import ModelType

from recbole_ext.comparison.statistics import Estimate, auc_of, mean_of
from recbole_ext.data.clicks import ClickDataset
from recbole_ext.data.split import Part
from recbole_ext.data.target_loader import TargetLoader
from recbole_ext.errors import InputError
from recbole_ext.evaluation.ranking import Ranking, sliced_targets
from recbole_ext.files import dataset_digest
from recbole_ext.integration.config import data_settings
from recbole_ext.ops.ranking import NO_ITEM

_HEAD = 0.2
"""The share of the catalogue that counts as popular."""


@dataclass(frozen=True)
class Outcome:
    """One run's scores."""

    estimates: dict[str, Estimate]
    """Of the metrics that are tested, the main one first."""
    by_target: dict[str, float] = field(default_factory=dict)
    by_activity: dict[str, float] = field(default_factory=dict)
    """The main metric, by each group's label."""
    spread: dict[str, float] = field(default_factory=dict)
    """Coverage and popularity bias."""


class Bench:
    """A test set. `identity` is equal where the questions and the right answers are."""

    users: np.ndarray
    """Whose each ranking or sample is."""
    identity: str

    def __init__(self, test: Any) -> None:
        self.checksum: str = test.checksum()
        self.files = dataset_digest(test.dataset_path, test.dataset_name)
        split = test.split
        self._popularity = test.popularity()
        events = np.bincount(split.user[split.period == Part.TRAIN], minlength=test.user_num)
        self._activity = events[self.users]
        if test.by_session:  # There, it is the clicks before the target.
            self._activity = 1 + np.arange(len(self.users)) - self.users.searchsorted(self.users)
        self.facts = {
            "users": f"{test.user_num - 1:,}",
            "items": f"{test.item_num - 1:,}",
            "behaviors": ", ".join(test.behaviors),
            "split": str(test.rule or "by its files"),
            "train, valid and test events": ", ".join(f"{n:,}" for n in np.bincount(split.part)),
        }

    def score(self, predictions: np.ndarray) -> Outcome:
        raise NotImplementedError

    def _groups(self) -> dict[str, np.ndarray]:
        """Up to four of about equal size, by how many events the user has."""
        cuts = np.unique(np.quantile(self._activity, [0.25, 0.5, 0.75], method="lower"))
        numbers = cuts.searchsorted(self._activity)
        groups = {}
        for members in (numbers == number for number in np.unique(numbers)):
            low, high = self._activity[members].min(), self._activity[members].max()
            span = f"{low:,}" if low == high else f"{low:,} to {high:,}"
            groups[f"{span} events (n = {members.sum():,})"] = members
        return groups


class RankingBench(Bench):
    def __init__(self, config: Config, test: Any) -> None:
        self._loader = loader = TargetLoader(config, test, None)
        self.users = loader.users
        super().__init__(test)
        self.facts["left out of rankings"] = (
            config["exclude"] if test.excludes_purchases else "nothing"
        )
        self._evaluator, self._slices = Evaluator(config), sliced_targets(loader)
        self._main = config["valid_metric"].lower()
        self._k = int(self._main.partition("@")[2] or max(config["topk"]))
        questions = loader.users, *loader.targets.nonzero(), *loader.bought.nonzero()
        self.identity = _digest(np.array(loader.targets.shape), *questions)
        if self._main not in self._by_query(np.zeros((len(self.users), max(config["topk"])), int)):
            raise InputError(
                f"A comparison can't test {self._main}: it has no value for each user."
            )

    def score(self, predictions: np.ndarray) -> Outcome:
        values = self._by_query(predictions)
        shown = [self._main, *(name for name in values if name.endswith(f"@{self._k}"))]
        shown = [name for name in shown if name == self._main or not name.startswith("precision")]
        by_target: dict[str, float] = {}
        if self._slices["visited"].nnz:
            for name, targets in self._slices.items():
                own = self._by_query(predictions, targets) if targets.nnz else {}
                label = f"{name} (n = {targets.nnz:,})"
                by_target |= {f"{m}, {label}": own[m].mean() for m in shown if m in own}
        return Outcome(
            {name: mean_of(values[name], self.users) for name in shown},
            by_target,
            {label: values[self._main][rows].mean() for label, rows in self._groups().items()},
            self._spread(predictions[:, : self._k]),
        )

    def _by_query(self, lists: np.ndarray, targets: Any = None) -> dict[str, np.ndarray]:
        ranking = Ranking(self._loader, lists, self._evaluator, DataStruct())
        return ranking.by_query(self._loader.targets if targets is None else targets)

    def _spread(self, lists: np.ndarray) -> dict[str, float]:
        listed, counts = lists[lists != NO_ITEM], self._popularity
        head = 1 + np.argsort(-counts[1:], kind="stable")[: round(_HEAD * (len(counts) - 1))]
        return {
            f"coverage@{self._k}": len(np.unique(listed)) / (len(counts) - 1),
            f"popular share@{self._k}": np.isin(listed, head).mean(),
        }


class ClickBench(Bench):
    def __init__(self, test: ClickDataset) -> None:
        rows = test.inter_feat
        self.users, self._clicked = rows[test.uid_field].numpy(), rows[test.label_field].numpy() > 0
        super().__init__(test)
        self.facts["negatives"] = test.negatives
        self.identity = _digest(self.users, rows[test.iid_field].numpy(), self._clicked)

    def score(self, predictions: np.ndarray) -> Outcome:
        by_activity = {
            label: auc_of(predictions[rows], self._clicked[rows], self.users[rows]).value
            for label, rows in self._groups().items()
            if 0 < self._clicked[rows].mean() < 1
        }
        return Outcome({"auc": auc_of(predictions, self._clicked, self.users)}, {}, by_activity)


class Benches:
    """Loads the test set of configs with the same metrics, once for all that load alike."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[bool, str], Bench] = {}

    def of(self, config: Config) -> Bench:
        if config["eval_args"]["mode"]["test"] not in ("full", "labeled"):
            raise InputError("A comparison needs eval_args mode: full or labeled.")
        key = config["MODEL_TYPE"] is ModelType.SEQUENTIAL, data_settings(config)
        if key not in self._loaded:
            config["trained_through"] = int(Part.VALID if config["refit"] else Part.TRAIN)
            test = create_dataset(config).build()[Part.TEST]
            is_clicks = isinstance(test, ClickDataset)
            self._loaded[key] = ClickBench(test) if is_clicks else RankingBench(config, test)
        return self._loaded[key]


def _digest(*arrays: np.ndarray) -> str:
    content = b"|".join(array.astype(np.int64).tobytes() for array in arrays)
    return hashlib.sha256(content).hexdigest()[:16]
