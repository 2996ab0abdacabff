"""A comparison's figures: means over seeds, and each model's test against its rival."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pandas as pd

from recbole_ext.comparison.runs import Entry, Run
from recbole_ext.comparison.statistics import holm, paired_p

LEVEL = 0.05
_CLICK_SCORES = "user_auc", "logloss", "rela_impr", "popularity_auc"


@dataclass(frozen=True)
class Figures:
    """Models × measures. A deviation is NaN where there is one run."""

    mean: pd.DataFrame
    deviation: pd.DataFrame


@dataclass(frozen=True)
class Standings:
    """The models that have a run, in the order given."""

    scores: Figures
    tests: pd.DataFrame
    """A row for each model and tested metric: its `rival`, `difference`, `p` and `verdict`."""
    by_target: Figures
    by_activity: Figures
    spread: Figures
    cost: Figures
    seeds: pd.Series

    @classmethod
    def of(cls, entries: list[Entry]) -> "Standings":
        entries = [entry for entry in entries if entry.runs]
        return cls(
            _figures(entries, _scores),
            _tests(entries),
            _figures(entries, lambda run: run.outcome.by_target),
            _figures(entries, lambda run: run.outcome.by_activity),
            _figures(entries, lambda run: run.outcome.spread),
            _figures(entries, lambda run: {"training seconds": run.seconds}),
            pd.Series({entry.contender.label: len(entry.runs) for entry in entries}),
        )

    def table(self) -> pd.DataFrame:
        """Every figure, with a row for each model."""
        columns = {"seeds": self.seeds}
        for figures in self.scores, self.by_target, self.spread, self.cost:
            for name in figures.mean:
                columns |= {name: figures.mean[name], f"{name} sd": figures.deviation[name]}
        for metric, tests in self.tests.set_index("model").groupby("metric", sort=False):
            columns |= {f"{metric} {key}": tests[key] for key in ("rival", "p", "verdict")}
        for name in self.by_activity.mean:
            columns[f"{self.scores.mean.columns[0]}, {name}"] = self.by_activity.mean[name]
        return pd.DataFrame(columns, self.seeds.index).rename_axis("model")


def _scores(run: Run) -> dict[str, float]:
    tested = {name: estimate.value for name, estimate in run.outcome.estimates.items()}
    return tested | {k: run.result["test"][k] for k in _CLICK_SCORES if k in run.result["test"]}


def _figures(entries: list[Entry], measure: Callable[[Run], Mapping[str, float]]) -> Figures:
    labels = [entry.contender.label for entry in entries for _ in entry.runs]
    rows = pd.DataFrame(
        [measure(run) for entry in entries for run in entry.runs], labels, dtype=float
    )
    by_model = rows.groupby(level=0, sort=False)
    return Figures(by_model.mean(), by_model.std())


def _tests(entries: list[Entry]) -> pd.DataFrame:
    """A model meets the best of the other whole models, and an ablation its own whole model."""
    runs = {entry.contender.label: entry.runs for entry in entries}
    wholes = [entry.contender.label for entry in entries if entry.contender.ablates is None]
    means, rows, p_values = _figures(entries, _scores).mean, [], {}
    for entry in entries:
        label, ablated = entry.contender.label, entry.contender.ablates
        rivals = [other for other in wholes if other != label and ablated in (None, other)]
        for metric in entry.runs[0].outcome.estimates if rivals else ():
            rival = means.loc[rivals, metric].idxmax()
            sides = ([run.outcome.estimates[metric] for run in runs[n]] for n in (label, rival))
            p_values[metric, frozenset([label, rival])] = paired_p(*sides)
            rows.append((label, metric, rival, means.at[label, metric] - means.at[rival, metric]))

    corrected = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    tests = pd.DataFrame(rows, columns=["model", "metric", "rival", "difference"])
    tests["p"] = [corrected[metric, frozenset([label, rival])] for label, metric, rival, _ in rows]
    tests["verdict"] = [
        "unclear" if p >= LEVEL else "better" if difference > 0 else "worse"
        for p, difference in zip(tests["p"], tests["difference"], strict=True)
    ]
    return tests
