from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.utils.case_study import full_sort_topk

from recbole_ext.errors import InputError
from recbole_ext.settings import stock
from tests.helpers import QUICK, SHOP, build, load, pairs, run, write_events


def bought_in_order(events):
    purchases = events[events.behavior == "buy"].sort_values("timestamp", kind="stable")
    return purchases.groupby("user_id").item_id.agg(list)


def test_only_purchases_are_held_out_and_masked(shop):
    data = load(**SHOP)
    history = bought_in_order(shop)
    history = history[history.map(len) >= 3]
    assert pairs(data.valid.dataset) == {(user, items[-2]) for user, items in history.items()}
    assert pairs(data.test.dataset) == {(user, items[-1]) for user, items in history.items()}
    for user, items in history.items():
        masked = data.test.uid2history_item[data.dataset.token2id("user_id", user)]
        assert set(data.dataset.id2token("item_id", masked.numpy())) == set(items[:-1])


@pytest.mark.parametrize("model", ["BPR", "SASRec", "DeepFM"])
def test_recboles_models_get_the_same_catalogue_and_test_set(shop, model):
    ours, theirs = load(**SHOP), load(model, **SHOP)
    for field in "user_id", "item_id":
        assert list(theirs.dataset.field2id_token[field]) == ["[PAD]", *sorted(set(shop[field]))]
    assert pairs(theirs.valid.dataset) == pairs(ours.valid.dataset)
    assert pairs(theirs.test.dataset) == pairs(ours.test.dataset)
    assert pairs(theirs.train.dataset) <= pairs(ours.train.dataset)
    assert (
        model == "SASRec" or len(theirs.train.dataset) == ours.dataset.training_matrices()[-1].nnz
    )


def test_sequences_hold_the_latest_purchases_before_the_target(shop):
    data = load("SASRec", **SHOP, MAX_ITEM_LIST_LENGTH=3)
    history = bought_in_order(shop)
    for loader in data.train, data.valid, data.test:
        rows = loader.dataset[:].numpy()
        assert len(rows["user_id"]) > 20
        for user, item, earlier, length in zip(
            *(rows[field] for field in ("user_id", "item_id", "item_id_list", "item_length")),
            strict=True,
        ):
            items = data.dataset.token2id(
                "item_id", history[data.dataset.id2token("user_id", user)]
            ).tolist()
            assert earlier[:length].tolist() == items[: items.index(item)][-3:]
            assert not earlier[length:].any()


def test_ml_100k_tests_each_users_last_like():
    data = load(dataset="ml-100k")
    ratings = pd.read_csv(
        stock.root() / "dataset_example/ml-100k/ml-100k.inter", sep="\t", dtype=str
    )
    ratings.columns = ["user", "item", "rating", "time"]
    likes = ratings[ratings.rating >= "4"].sort_values("time", kind="stable").groupby("user").item
    assert data.dataset.behaviors == ["dislike", "neutral", "like"]
    assert pairs(data.test.dataset) == set(likes.last()[likes.size() >= 3].items())
    assert pairs(load("BPR", "ml-100k", target_behavior="like").test.dataset) == pairs(
        data.test.dataset
    )


def test_presplit_files_are_found_and_their_repeats_merged():
    write_events("parts", [("a", "x", "view"), ("a", "y", "buy"), ("b", "x", "buy")], "train")
    write_events("parts", [("a", "z", "buy"), ("b", "y", "view")], "valid")
    write_events("parts", [("a", "x", "buy"), ("a", "y", "buy"), ("b", "y", "buy")], "test")
    data = load(dataset="parts", behaviors="view,buy")
    assert pairs(data.valid.dataset) == {("a", "z")}
    assert pairs(data.test.dataset) == {("a", "x"), ("b", "y")}
    assert [matrix.nnz for matrix in data.dataset.training_matrices()] == [1, 2]


def test_spelling_and_row_order_make_no_difference(shop):
    shop["timestamp"] = shop.timestamp * 1000 + np.arange(len(shop))  # No ties.
    write_events("shop", shop)
    messy = shop.sample(frac=1, random_state=0)
    messy["behavior"] = [
        f" {name.upper()} " if row % 2 else name for row, name in enumerate(messy.behavior)
    ]
    path = write_events("messy", messy)
    path.write_text(path.read_text().replace("behavior:token", "Behavior:Token"))
    assert run(dataset="messy")["test"] == run()["test"]


def test_the_target_may_be_any_behavior_and_the_catalogue_stays(shop):
    subset = load(behaviors=["view", "cart"], target_behavior="view").dataset
    assert subset.behaviors == ["cart", "view"]
    assert subset.item_num == shop.item_id.nunique() + 1
    assert load(target_behavior="buy").dataset.behaviors == ["view", "cart", "buy"]


def test_k_core_settings_count_every_behavior(shop):
    dataset = load(
        **SHOP, user_inter_num_interval="[15,inf)", item_inter_num_interval="[6,inf)"
    ).dataset
    assert 1 < dataset.user_num < shop.user_id.nunique()
    assert np.bincount(dataset.split.user)[1:].min() >= 15
    assert np.bincount(dataset.split.item)[1:].min() >= 6


def test_side_features_join_without_changing_the_catalogue(shop):
    Path("dataset/shop/shop.item").write_text(
        "item_id:token\ttags:token_seq\ni3\ta b\nelsewhere\tc\n"
    )
    dataset = load("DeepFM", **SHOP, load_col={"item": ["item_id", "tags"]}).dataset
    tags = dataset.item_feat["tags"]
    assert dataset.item_num == len(tags) == shop.item_id.nunique() + 1
    assert list(dataset.id2token("tags", tags[dataset.token2id("item_id", "i3")].numpy())) == [
        "a",
        "b",
    ]
    assert tags.count_nonzero() == 2


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("TSL_MBR", {}, r"'view' \(\d+ rows\).*--behaviors=view,"),
        ("BPR", {}, "Name the behaviors"),
        (
            "TSL_MBR",
            {"behaviors": "view,crat,buy"},
            "No event has the behavior 'crat'. Did you mean 'cart'",
        ),
        ("TSL_MBR", {"behaviors": "view,cart", "target_behavior": "buy"}, "target_behavior"),
        ("TSL_MBR", {"behaviors": "view,view,buy"}, "each behavior once"),
        (
            "TSL_MBR",
            SHOP | {"BEHAVIOR_FIELD": "action"},
            r"shop\.inter, line 1: there is no column 'action'",
        ),
        ("TSL_MBR", SHOP | {"rm_dup_inter": "first"}, "rm_dup_inter does not apply"),
        ("TSL_MBR", SHOP | {"eval_args": {"split": {"RS": [8, 1, 1]}}}, "can't have split"),
        ("KGAT", SHOP, "can't follow our protocol"),
    ],
)
def test_unusable_settings_are_refused(shop, model, settings, message):
    with pytest.raises(InputError, match=message):
        load(model, **settings)


def test_times_under_another_name_are_not_overlooked(shop):
    expected = load(**SHOP).dataset.checksum()
    write_events("shop", shop.rename(columns={"timestamp": "event_time"}))
    with pytest.raises(InputError, match="TIME_FIELD=event_time"):
        load(**SHOP)
    assert load(**SHOP, TIME_FIELD="event_time").dataset.checksum() == expected
    assert load(**SHOP, TIME_FIELD=None).dataset.checksum() != expected


def test_empty_behaviors_and_parts():
    purchases = [("a", item, "buy", time) for time, item in enumerate("xyz")]
    write_events("late", [*purchases, ("a", "z", "view", 1)])
    assert run(dataset="late", behaviors="view,buy", output_dir="out")["test"]["ndcg@10"] == 1
    assert "'view' is empty in training" in Path("out/log.txt").read_text()
    write_events("tied", [("a", item, "buy", 0) for item in "xyz"])
    with pytest.raises(InputError, match="'buy' is empty in training"):
        load(dataset="tied", behaviors="buy")
    write_events("short", purchases[:2])
    with pytest.raises(InputError, match="no user has three"):
        load(dataset="short", behaviors="buy")


def test_full_sort_topk_serves_a_user_without_a_test_row(shop):
    write_events("shop", pd.concat([shop, shop.head(1).assign(user_id="new", behavior="buy")]))
    data = build(**QUICK)
    users = data.dataset.token2id("user_id", ["new"])
    scores, items = full_sort_topk(users, data.model, data.test, k=data.dataset.item_num - 2)
    assert torch.isfinite(scores).all()
    assert data.dataset.token2id("item_id", shop.item_id[0]) not in items
