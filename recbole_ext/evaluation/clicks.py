"""Scores click probabilities: by RecBole's metrics, per user, and against a base."""

import numpy as np
import pandas as pd
from recbole.evaluator import Evaluator
from recbole.evaluator.collector import DataStruct
from torch import Tensor

from recbole_ext.data.clicks import ClickDataset
from recbole_ext.errors import DivergedError
from recbole_ext.evaluation import Scores

_CHANCE = 0.51
"""An AUC so near a half that a ratio to it would be noise."""


def score_clicks(dataset: ClickDataset, chances: Tensor, evaluator: Evaluator) -> Scores:
    """`chances` has a prediction for each of the dataset's rows.

    RelaImpr is relative to `base_auc`, or else to the items' popularity. It is left out if
    that base is no better than chance, and per-user AUC if no user has both labels.
    """
    if chances.isnan().any():
        raise DivergedError("The model gave a NaN click probability.")
    rows, config = dataset.inter_feat, dataset.config
    labels, predicted = rows[dataset.label_field], chances.numpy()
    struct = DataStruct()
    struct["rec.score"], struct["data.label"] = chances, labels
    scores = {name: float(value) for name, value in evaluator.evaluate(struct).items()}

    clicked, together = labels.numpy() > 0, np.zeros(len(rows), int)
    popularity = auc(dataset.popularity()[rows[dataset.iid_field].numpy()], clicked, together)
    base = config["base_auc"] or popularity
    extra = {
        "user_auc": auc(predicted, clicked, rows[dataset.uid_field].numpy()),
        "popularity_auc": popularity,
        "rela_impr": (auc(predicted, clicked, together) - 0.5) / (base - 0.5) - 1
        if base > _CHANCE
        else np.nan,
    }
    digits = config["metric_decimal_place"]
    return scores | {
        name: round(value, digits) for name, value in extra.items() if np.isfinite(value)
    }


def auc(scores: np.ndarray, clicked: np.ndarray, groups: np.ndarray) -> float:
    """The mean AUC of the groups that have both labels, weighted by size. A tie counts a half."""
    ranks = pd.Series(scores).groupby(groups).rank().to_numpy()
    sizes, clicks, rank_sums = (np.bincount(groups, w) for w in (None, clicked, ranks * clicked))
    pairs = clicks * (sizes - clicks)
    if not (mixed := pairs > 0).any():
        return np.nan
    wins = rank_sums - clicks * (clicks + 1) / 2
    return float(np.average(wins[mixed] / pairs[mixed], weights=sizes[mixed]))
