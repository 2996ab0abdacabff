import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from recbole_ext.data.loaders import CANDIDATES
from recbole_ext.data.sampler import NegativeSampler, TripleSampler
from tests.helpers import QUICK, load


@given(st.integers(0, 2**31))
def test_draws_are_uniform_over_exactly_the_allowed_items(seed):
    rng = np.random.default_rng(seed)
    avoided = rng.random((5, 9)) < np.array([[0], [0.3], [0.6], [0.9], [1]])
    avoided[:, 0] = False
    own = avoided & (rng.random((5, 9)) < 0.7)
    sampler = TripleSampler(sp.csr_array(own), NegativeSampler(sp.csr_array(avoided)))
    drawn = sampler.draw(np.repeat(np.arange(5), 4000), 2, rng).reshape(5, 4000, 3)

    for user in range(5):
        free = ~avoided[user] & (np.arange(9) > 0)
        if not (own[user].any() and free.any()):
            assert not drawn[user].any()
            continue
        for items, allowed in (drawn[user, :, 0], own[user]), (drawn[user, :, 1:], free):
            shares = np.bincount(items.ravel(), minlength=9) / items.size
            assert np.array_equal(shares > 0, allowed)
            np.testing.assert_allclose(shares, allowed / allowed.sum(), atol=0.04)


@pytest.mark.parametrize("avoid", ["behavior", "all"])
def test_an_epoch_visits_each_user_once(shop, avoid):
    train = load(**QUICK, negatives_avoid=avoid, train_neg_sample_args={"sample_num": 50}).train
    known = np.stack([matrix.toarray() for matrix in train.dataset.training_matrices()], axis=1)
    batches = list(train)
    users, items = (torch.cat([b[key] for b in batches]).numpy() for key in ("user_id", CANDIDATES))

    assert len(batches) == len(train) == 3
    assert sorted(users) == np.flatnonzero(known.any((1, 2))).tolist()
    assert items.shape == (len(users), 3, 51)
    is_own = np.take_along_axis(known[users], items, axis=2)
    assert np.array_equal(is_own[..., 0], known[users].any(2))
    assert not is_own[..., 1:].any()
    touched = np.take_along_axis(known[users].any(1, keepdims=True), items[..., 1:], axis=2)
    assert touched.any() == (avoid == "behavior")
    assert not torch.equal(next(iter(train))["user_id"], batches[0]["user_id"])
