"""The models that have nothing to train, against plain statements of them."""

import numpy as np
import pytest
import torch

from recbole_ext.errors import InputError
from tests.helpers import SHOP, build, write_events
from tests.plain_graphs import dense_propagation


@pytest.mark.parametrize(("alpha", "beta"), [(0, 0.9), (0.7, 0.2), (0.1, 0.1), (0.4, 0.6)])
def test_cascading_rank_reaches_the_fixed_point(shop, alpha, beta):
    data = build("CascadingRank", **SHOP, alpha=alpha, beta=beta, tolerance=1e-7)
    n_users, identity = data.model.n_users, torch.eye(data.model.n_users + data.model.n_items)
    ranks = None
    for matrix in data.dataset.training_matrices():
        own = torch.from_numpy(matrix.toarray()).float()
        query = torch.cat([torch.eye(n_users), (own / own.sum(1, keepdim=True)).nan_to_num().T])
        system = identity - (1 - alpha - beta) * dense_propagation(matrix)(identity)
        ranks = torch.linalg.solve(
            system, alpha * query + beta * (query if ranks is None else ranks)
        )
    users = torch.arange(n_users).repeat(2)  # More than are ranked at once.
    torch.testing.assert_close(
        data.model.full_sort_predict({"user_id": users}).view(len(users), -1),
        ranks[n_users:].T[users],
        atol=1e-6,
        rtol=1e-4,
    )


def test_cascading_rank_refuses_weights_without_a_fixed_point(shop):
    with pytest.raises(InputError, match=r"alpha \+ beta can't be 1.2"):
        build("CascadingRank", **SHOP, alpha=0.3)


@pytest.mark.parametrize("timed", [True, False])
def test_own_history_goes_by_depth_then_recency_or_popularity(shop, timed):
    write_events("shop", shop if timed else shop.drop(columns="timestamp"))
    data = build("OwnHistory", **SHOP)
    split, users = data.dataset.split, data.dataset.get_user_feature()
    scores = data.model.full_sort_predict(users).view(len(users), -1)
    known = split.period == 0
    popularity = np.bincount(
        split.item[known & (split.behavior == 2)], minlength=data.model.n_items
    )

    for user in range(1, data.model.n_users):
        keys = [(0, count) for count in popularity]
        for event in np.flatnonzero(known & (split.user == user) & (split.behavior < 2)):
            item = split.item[event]
            keys[item] = max(
                keys[item], (1 + split.behavior[event], event if timed else popularity[item])
            )
        expected = sorted(range(len(keys)), key=keys.__getitem__)
        assert scores[user].argsort(stable=True).tolist() == expected
