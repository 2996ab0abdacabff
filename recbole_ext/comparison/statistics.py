"""Paired tests between models. docs/comparing.md states the method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Estimate:
    """One run's score, and how each tested user moves it."""

    value: float
    influence: np.ndarray
    """[users]. It sums to 0, and the sum of its squares is the score's sampling variance."""


def mean_of(values: np.ndarray, users: np.ndarray) -> Estimate:
    """The mean of `values`, of which a user may have several that are not independent."""
    mean = values.mean()
    return Estimate(float(mean), _by_user((values - mean) / len(values), users))


def auc_of(scores: np.ndarray, clicked: np.ndarray, users: np.ndarray) -> Estimate:
    """AUC, with DeLong's influence of each sample."""
    ranks, influence = stats.rankdata(scores), np.zeros(len(scores))
    for side, sign in (clicked, 1), (~clicked, -1):
        beaten = (ranks[side] - stats.rankdata(scores[side])) / (~side).sum()
        influence[side] = sign * (beaten - beaten.mean()) / side.sum()
    return Estimate(float(1 - beaten.mean()), _by_user(influence, users))


def _by_user(influence: np.ndarray, users: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(users, return_inverse=True)[1], influence)


def paired_p(first: Sequence[Estimate], second: Sequence[Estimate]) -> float:
    """The two-sided p of the difference between two models' means over their seeds.

    With one run each and one value a user, it is the paired t-test. The variance between seeds
    is added to that between users, so that a lucky seed is not taken for a better model.
    """
    values = [np.array([run.value for run in runs]) for runs in (first, second)]
    ours, theirs = (np.mean([run.influence for run in runs], axis=0) for runs in (first, second))
    if (n_users := len(ours)) < 2:
        return 1.0
    parts = [(np.square(ours - theirs).sum() * n_users / (n_users - 1), n_users - 1)]
    parts += [
        (seeds.var(ddof=1) / len(seeds), len(seeds) - 1) for seeds in values if len(seeds) > 1
    ]
    difference, variance = values[0].mean() - values[1].mean(), sum(part for part, _ in parts)
    if variance < 1e-24:
        return float(abs(difference) < 1e-12)
    freedom = variance**2 / sum(part**2 / count for part, count in parts)  # Satterthwaite's.
    return float(2 * stats.t.sf(abs(difference) / variance**0.5, freedom))


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Corrected so that the chance of any false finding among them stays at the level."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[order.argsort()]
