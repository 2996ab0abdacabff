"""Makes training questions that look like the test's, by hiding purchases from histories."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from recbole_ext.data.histories import Histories
from recbole_ext.data.known import KnownEvents, trained_through
from recbole_ext.data.split import Split

_WINDOW = 0.1
"""Where the test is a period, the share of the purchases that one round asks for."""


def hide_purchases(
    dataset: KnownEvents, forget_share: float, rng: np.random.Generator
) -> Iterator[tuple[Histories, sp.csr_array]]:
    """Round after round, the training events that stay, and the users × items to find again.

    Round n asks for each user's n-th latest purchase, or for the n-th latest period's if the data
    is split by time. All events from then on go with it. Without times, only the purchase goes.

    Args:
        forget_share: of the users, those whose visits to the hidden items are hidden too.
    """
    events, split = dataset.training_histories(), dataset.split
    bought = split.where(split.known(trained_through(dataset.config), split.target))
    is_by_period = bool({"TS", "cuts"} & set(dataset.config["eval_args"]["split"]))
    is_by_period &= split.time is not None
    rounds = _periods(bought) if is_by_period else _ages(bought, rng)
    for number in np.unique(rounds[rounds >= 0]):
        asked = bought.where(rounds == number)
        targets = bought.matrix(rounds == number)
        forgets = rng.random(events.count) < forget_share
        is_hidden = forgets[events.owner] | (events.behavior == split.target)
        is_hidden &= targets[events.owner, events.item]
        if asked.time is not None:
            starts = np.full(events.count, asked.time.min() if is_by_period else np.inf)
            np.minimum.at(starts, asked.user, asked.time)
            is_hidden |= events.time >= starts[events.owner]
        yield events.where(~is_hidden), targets


def _ages(bought: Split, rng: np.random.Generator) -> np.ndarray:
    """How many of its user's purchases follow each.

    Without times, those of validation are the latest, and the others come in a random order.
    """
    times = bought.part + rng.random(len(bought.part)) if bought.time is None else bought.time
    ends = np.bincount(bought.user).cumsum()
    return ends[bought.user] - 1 - np.lexsort([times, bought.user]).argsort()


def _periods(bought: Split) -> np.ndarray:
    """How many periods follow each purchase's. The earlier half is never asked for, and has -1."""
    assert bought.time is not None
    starts = np.quantile(bought.time, np.arange(0.5, 1, _WINDOW))
    begun = starts.searchsorted(bought.time, side="right")
    return np.where(begun, len(starts) - begun, -1)
