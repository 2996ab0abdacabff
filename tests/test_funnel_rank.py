"""FunnelRank: what it hides, what its features say, and what it serves."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

import recbole_ext
from recbole_ext import InputError, Recommender
from recbole_ext.data.hiding import hide_purchases
from recbole_ext.ops.similarity import nearest_items, principal_items
from recbole_ext.serving.http import make_app
from tests.helpers import QUICK, build, load, pairs, run, write_events

BY_TIME = {"eval_args": {"split": {"TS": [0.8, 0.1, 0.1]}}}


def random_matrix(seed, shape):
    rng = np.random.default_rng(seed)
    return sp.csr_array((rng.random(shape) * (rng.random(shape) < 0.3)).astype(np.float32))


@given(st.integers(0, 1000), st.integers(1, 15), st.integers(1, 12), st.integers(1, 14))
def test_nearest_items_are_the_largest_of_the_dense_product(seed, n_users, n_items, k):
    sources, targets = (random_matrix(seed + n, (n_users, n_items)) for n in range(2))
    dense = sources.T.toarray() @ targets.toarray() * (1 - np.eye(n_items))
    cut = np.sort(dense, axis=1)[:, -min(k, n_items), None]
    found = nearest_items(sources, targets, k).toarray()
    np.testing.assert_allclose(found, dense * (dense >= cut), rtol=1e-5)


def test_principal_items_rebuild_a_gram_matrix_of_their_rank():
    matrix = random_matrix(0, (6, 30))
    values, vectors = principal_items(matrix, 8)
    np.testing.assert_allclose(
        vectors * values @ vectors.T, (matrix.T @ matrix).toarray(), atol=1e-4
    )


def table(events):
    return pd.DataFrame({k: v for k, v in vars(events).items() if k != "count"})


def rounds(forget_share=0.0, **settings):
    dataset = load("FunnelRank", **QUICK | settings).train.dataset
    hidden = hide_purchases(dataset, forget_share, np.random.default_rng(0))
    everything = table(dataset.training_histories())
    return everything, [(table(events), targets) for events, targets in islice(hidden, 3)]


def test_a_round_hides_a_users_nth_latest_purchase_and_all_from_then_on(shop):
    everything, hidden = rounds()
    purchases = everything[everything.behavior == 2]
    for n, (kept, targets) in enumerate(hidden, start=1):
        asked = purchases.groupby("owner").nth(-n).set_index("owner")
        assert set(zip(*targets.nonzero(), strict=True)) == set(asked.item.items())
        expected = everything[~(everything.time >= everything.owner.map(asked.time))]
        pd.testing.assert_frame_equal(kept, expected.reset_index(drop=True))


def test_where_the_test_is_a_period_a_round_hides_a_period(shop):
    everything, hidden = rounds(**BY_TIME)
    purchases, end = everything[everything.behavior == 2], np.inf
    for kept, targets in hidden:
        asked = purchases[targets[purchases.owner.to_numpy(), purchases.item.to_numpy()]]
        assert len(asked) == pytest.approx(len(purchases) / 10, abs=2)
        assert asked.time.max() < end
        end = asked.time.min()
        pd.testing.assert_frame_equal(
            kept, everything[everything.time < end].reset_index(drop=True)
        )


@pytest.mark.parametrize("forget_share", [0, 1])
def test_without_times_only_the_purchase_goes_or_its_visits_too(shop, forget_share):
    write_events("shop", shop.drop(columns="timestamp"))
    everything, hidden = rounds(forget_share)
    assert sum(targets.astype(int) for _, targets in hidden).max() == 1
    for kept, targets in hidden:
        gone = targets[everything.owner.to_numpy(), everything.item.to_numpy()]
        gone &= (everything.behavior == 2) | bool(forget_share)
        pd.testing.assert_frame_equal(kept, everything[~gone].reset_index(drop=True))


def with_fixed_catalogue(shop):
    """Every item comes first in a view, so that changing a later event changes no index."""
    keeper = pd.DataFrame({"item_id": shop.item_id.unique()})
    keeper = keeper.assign(user_id="keeper", behavior="view", timestamp=0)
    return pd.concat([keeper, shop], ignore_index=True)[shop.columns]


def test_no_feature_sees_the_purchase_that_it_is_asked_for(shop):
    events = with_fixed_catalogue(shop)
    write_events("shop", events)
    settings = QUICK | {"max_rounds": 1, "n_candidates": 200, "forget_share": 0}
    first = build("FunnelRank", **settings)
    trained = pairs(first.train.dataset)
    is_trained = [pair in trained for pair in zip(events.user_id, events.item_id, strict=True)]
    bought = events[is_trained].query("behavior == 'buy'").sort_values("timestamp", kind="stable")
    for row in bought.groupby("user_id").tail(1).itertuples():
        own = set(events.item_id[events.user_id == row.user_id])
        events.loc[row.Index, "item_id"] = min(set(events.item_id) - own)
    write_events("shop", events)

    before, after = first.model.lessons, build("FunnelRank", **settings).model.lessons
    assert torch.equal(before.features, after.features)
    assert (before.is_bought != after.is_bought).any(1).all()


def test_no_validation_or_test_row_is_seen_not_even_a_repeated_view(shop):
    write_events("shop", events := with_fixed_catalogue(shop))
    first = build("FunnelRank", **QUICK)
    split, users = first.dataset.split, first.dataset.field2id_token["user_id"]
    chosen = split.purchases(1)
    starts = events.user_id.map(
        dict(zip(users[split.user[chosen]], split.time[chosen], strict=True))
    )
    is_late = events.timestamp >= starts
    repeats = events[starts.notna() & (events.behavior == "view")].assign(timestamp=starts)
    events.loc[is_late & (events.behavior != "buy"), "item_id"] = "i1"
    write_events("shop", pd.concat([events, repeats]))

    second = build("FunnelRank", **QUICK)
    assert torch.equal(first.model.lessons.features, second.model.lessons.features)
    everyone = first.dataset.get_user_feature()
    assert torch.equal(*(d.model.eval().full_sort_predict(everyone) for d in (first, second)))


def test_batches_stay_full_where_most_visitors_never_buy(shop):
    visitors = pd.DataFrame({"user_id": [f"v{n}" for n in range(2000)]})
    write_events(
        "shop", pd.concat([shop, visitors.assign(item_id="i1", behavior="view", timestamp=0)])
    )
    data = build("FunnelRank", **QUICK)
    rows = [data.model.lessons.of(batch["user_id"]) for batch in data.model.regroup(data.train)]
    assert min(map(len, rows[:-1])) >= QUICK["train_batch_size"]
    assert sorted(np.concatenate(rows)) == list(range(len(data.model.lessons.users)))


def test_repeats_and_recency_are_features_and_are_served(shop):
    start = shop.timestamp.min() - 100
    own = [("i1", "view", 0), ("i2", "view", 1), ("i1", "view", 2), ("i1", "view", 3)]
    own += [("i1", "cart", 4), ("i3", "buy", 5)]
    history = [(item, behavior, int(start + time)) for item, behavior, time in own]
    write_events(
        "shop", pd.concat([shop, pd.DataFrame([("x", *e) for e in history], None, shop.columns)])
    )
    recommender = Recommender.load(run("FunnelRank")["run_folder"])

    stored = recommender.explain("x", ["i1", "i2", "i5"], k=1000)
    pd.testing.assert_frame_equal(stored, recommender.explain(history, ["i1", "i2", "i5"], k=1000))
    values = stored.pivot(index="feature", columns="item", values="value")
    assert np.expm1(values.loc["own view repeats"]).tolist() == pytest.approx([3, 1, 0])
    assert values.loc["own cart"].tolist() == [1, 0, 0]
    for unit in "events", "time":
        recency = values.loc[f"own view recency in {unit}"]
        assert recency.i1 > recency.i2 > recency.i5 == 0
    untimed = recommender.recommend(history=[event[:2] for event in history])
    assert untimed.score.between(0, 1).all()


def test_effects_add_up_to_differences_in_log_odds_also_over_http(shop):
    recommender = Recommender.load(run("FunnelRank")["run_folder"])
    best = recommender.recommend("u1", k=30).set_index("item").score
    totals = recommender.explain("u1", best.index, k=1000).groupby("item").effect.sum()
    assert np.ptp(np.log(best) - totals) < 0.05 * np.ptp(np.log(best))

    main = recommender.explain("u1", best.index[0])
    among_others = recommender.explain("u1", best.index)[:3]
    pd.testing.assert_frame_equal(main, among_others, atol=1e-4)
    assert main.effect.abs().is_monotonic_decreasing
    request = {"user": "u1", "items": [best.index[0]]}
    answer = TestClient(make_app(recommender)).post("/explain", json=request).json()
    assert [row["feature"] for row in answer["results"]] == main.feature.tolist()
    with pytest.raises(InputError, match="name an item"):
        recommender.explain("u1", [])
    with pytest.raises(InputError, match="no event of 'nobody'"):
        recommender.explain("nobody", "i1")


def test_other_models_have_nothing_to_explain_by(served):
    with pytest.raises(InputError, match="TSL_MBR has no features"):
        Recommender.load(served.folder).explain("u1", "i1")


@pytest.mark.parametrize("model", ["FunnelRank", "OwnHistory", "BPR", "RAGGNN"])
def test_exclude_visited_ranks_new_items_only(shop, model):
    data = build(model, **QUICK, exclude="visited")
    data.trainer.evaluate(data.test, load_best_model=False)
    ids, lists = data.dataset.field2id_token, data.trainer.ranking.items
    ends = shop[shop.behavior == "buy"].groupby("user_id").timestamp.max()
    for user, items in zip(ids["user_id"][data.test.users], lists, strict=True):
        seen = shop.item_id[(shop.user_id == user) & (shop.timestamp < ends[user])]
        assert items.all()
        assert not set(ids["item_id"][items]) & set(seen)


def test_a_model_for_new_items_serves_new_items(shop):
    recommender = Recommender.load(run("FunnelRank", exclude="visited", refit="all")["run_folder"])
    listed = set(recommender.recommend("u1", k=1000).item)
    assert listed == set(shop.item_id) - set(shop.item_id[shop.user_id == "u1"])


def test_exclude_visited_is_refused_where_it_would_be_ignored():
    with pytest.raises(InputError, match="exclude=visited applies only"):
        recbole_ext.run("BPR", "ml-100k", exclude="visited")


def test_a_log_without_a_lesson_says_so(shop):
    write_events(
        "shop",
        with_fixed_catalogue(shop)
        .query("behavior == 'buy'")
        .pipe(lambda buys: pd.concat([buys, buys.assign(behavior="view", timestamp=0)])),
    )
    with pytest.raises(InputError, match="nothing to learn from"):
        run("FunnelRank", behaviors=["view", "buy"], exclude="visited", forget_share=0)
