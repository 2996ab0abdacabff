"""What a conversion keeps, what it reports, and that the result trains with no settings."""

import os
import shlex
from pathlib import Path

import pandas as pd
import pytest

import recbole_ext
from recbole_ext import cli
from recbole_ext.errors import InputError
from tests.helpers import load, pairs, shop_events
from tests.logs import EVENTS, LOG, convert, rows

SHOP = shop_events().set_axis(["user", "item", "action", "when"], axis=1)
FUNNEL = {"behaviors": ["view", "cart", "buy"]}
ONE_BEHAVIOR = {"behavior": None, "behaviors": None}
BRIEF = {"epochs": 1, "show_progress": False, "MAX_ITEM_LIST_LENGTH": 5}


def test_two_commands_lead_from_a_log_to_scores(capsys):
    SHOP.to_csv("log.csv", index=False)
    command = "convert log.csv --user USER --item item --time when --behavior action"
    command += " --behaviors view,cart,buy"
    assert cli.main([*command.split(), "--out", "my data/shop"]) == 0
    suggested = shlex.split(capsys.readouterr().out.partition("To train: python run.py")[2])
    assert cli.main(["train", *suggested, "--epochs=1"]) == 0
    assert "- visited" in capsys.readouterr().out
    assert cli.main([*command.split(), "--out=x", "--sesion=a"]) == 2
    assert "Did you mean '--session'" in capsys.readouterr().err


@pytest.mark.parametrize("split", [{}, {"split": "time"}, {"cuts": "1800000900,1800001100"}])
def test_the_report_agrees_with_the_log_and_with_training(split):
    report = convert(pd.concat([SHOP, SHOP.head(3).assign(action="Share")]), **FUNNEL, **split)
    by_action = {
        name: set(zip(own.user, own.item, strict=True)) for name, own in SHOP.groupby("action")
    }
    assert list(report.behaviors.items()) == [
        (n, (SHOP.action == n).sum()) for n in FUNNEL["behaviors"]
    ]
    assert report.conversion_rates["cart"] == len(by_action["cart"] & by_action["buy"]) / len(
        by_action["cart"]
    )
    assert report.time_span == (SHOP.when.min(), SHOP.when.max())
    assert report.dropped == {"behavior 'share' is not listed": 3}

    slices = recbole_ext.run("TSL_MBR", "out", **BRIEF)["slices"]
    visited, unvisited = (
        (slices[name] or {"count": 0})["count"] for name in ("visited", "unvisited")
    )
    assert (report.test_targets, report.visited_share) == (
        visited + unvisited,
        visited / (visited + unvisited),
    )


def test_a_cut_in_time_holds_for_every_behavior_and_model():
    convert(SHOP, **FUNNEL, cuts=["1800000900", "1800001100"])
    data = load(dataset="out")
    assert (
        sum(matrix.nnz for matrix in data.dataset.training_matrices())
        == (SHOP.when < 1800000900).sum()
    )
    late = SHOP[(SHOP.when >= 1800001100) & (SHOP.action == "buy")]
    for model in "TSL_MBR", "BPR", "SASRec":
        assert pairs(load(model, "out").test.dataset) == set(zip(late.user, late.item, strict=True))


@pytest.mark.parametrize("model", ["TSL_MBR", "BPR", "SASRec", "DIN", "DeepFM"])
@pytest.mark.parametrize("kind", ["behaviors", "sessions", "labels"])
def test_any_model_trains_on_any_kind_of_log(model, kind):
    options = {
        "behaviors": FUNNEL,
        "sessions": ONE_BEHAVIOR | {"session_gap": 2},
        "labels": ONE_BEHAVIOR | {"label": "clicked"},
    }[kind]
    items = pd.DataFrame(
        {"price": [0.5, None, 2], "item": ["i1", "i2", "gone"], "tags": ["a|b", "b", "c"]}
    )
    users = pd.DataFrame({"name": ["u1", "u2"], "price": ["low", "high"]})
    convert(
        SHOP.assign(clicked=SHOP.action == "buy"), items=items, users=users, tags="tags", **options
    )
    scores = recbole_ext.run(model, "out", **BRIEF)["test"]
    assert scores["auc" if (model, kind) == ("DeepFM", "labels") else "hit@80"] > 0.2


def test_click_models_learn_real_labels_and_test_on_the_latest_rows():
    log = SHOP.assign(
        clicked=(SHOP.action == "buy").map({True: "Yes", False: "0.0"}),
        when=SHOP.when + SHOP.index / 1000,
    )
    convert(log, **ONE_BEHAVIOR, label="clicked")
    test = load("DeepFM", "out").test.dataset
    latest = log.sort_values("when").tail(len(test))
    assert test.inter_feat["label"].tolist() == (latest.action == "buy").tolist()
    assert pairs(test) == set(zip(latest.user, latest.item, strict=True))


def test_repeats_stay_in_the_file_and_only_sequence_models_keep_them():
    log = pd.DataFrame({"user": "u", "item": list("abcdb"), "when": range(5)})
    convert(log, **ONE_BEHAVIOR)
    assert len(rows()) == 5
    assert pairs(load("BPR", "out").test.dataset) == {("u", "d")}
    sequences = load("SASRec", "out").test
    assert pairs(sequences.dataset) == {("u", "b")}
    assert sequences.bought.nnz == 0


def test_minimum_counts_hold_for_users_and_items_at_once():
    report = convert(SHOP, **FUNNEL, min_user_events=12, min_item_events=6)
    kept = pd.DataFrame(rows())
    assert kept[0].value_counts().min() >= 12
    assert kept[1].value_counts().min() == 6
    assert report.events + report.dropped.total() == len(SHOP) > len(kept) == report.events


def test_a_date_range_includes_its_start_and_not_its_end():
    report = convert(LOG, since="2023-11-14T22:13:21", before="2023-11-15 06:13:24+08:00")
    assert rows() == EVENTS[1:4]
    assert list(report.dropped.values()) == [1, 1]


def test_sessions_are_cut_at_a_pause_and_rows_keep_their_order():
    log = pd.DataFrame(
        {
            "user": list("aabaa"),
            "item": "i",
            "when": [3601, 0, 5, 1800, 3602],
            "visit": list("ssrst"),
        }
    )
    convert(log, **ONE_BEHAVIOR, session_gap=30)
    assert [row[2:] for row in rows()] == list(
        zip(log.when, ["a#2", "a#1", "b#1", "a#1", "a#2"], strict=True)
    )
    convert(log, **ONE_BEHAVIOR, session_gap=30, session="visit")
    assert [row[3] for row in rows()] == ["s#2", "s#1", "r#1", "s#1", "t#1"]


def test_tags_and_features_come_back_as_they_went_in():
    tags = {"i1": ["two words", "a\ttab", '5" disk'], "i2": ["NA"], "i3": ["007", "标签"]}
    cells = [
        ("i1", "; ".join(tags["i1"]), "x\ny", "1.5"),
        ("i2", "NA", "b", "NA"),
        ("i3", "007", "c", "2"),
    ]
    items = pd.DataFrame(
        [*cells, ("i3", "标签", "later", "3")], columns=["sku", "Tags", "Label", "price"]
    )
    items.to_csv("items.csv", index=False)
    convert(SHOP, **FUNNEL, items="items.csv", tags="tags")

    dataset = load("DeepFM", "out").dataset
    for item, expected in (tags | {"i30": []}).items():
        indices = dataset.item_feat["tags"][dataset.token2id("item_id", item)]
        assert sorted(dataset.id2token("tags", indices[indices > 0].numpy())) == sorted(expected)
    assert set(dataset.field2token_id["Label"]) == {"[PAD]", "x y", "b", "c"}
    assert dataset.config["numerical_features"] == ["price"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["b,a", "c"], "a,b,c"),
        (["2 10", "3"], "10 2 3"),
        (["a b", "c"], "a b|c"),
        ([["b", "a"], []], "a|b"),
    ],
)
def test_tags_may_come_from_the_log(cells, expected):
    convert(
        pd.DataFrame({"user": "u", "item": "i", "when": 1, "kind": cells}),
        **ONE_BEHAVIOR,
        tags="kind",
    )
    assert rows("item") == [("i", expected)]


def test_an_existing_dataset_is_replaced_only_when_asked_and_only_whole():
    convert(LOG)
    with pytest.raises(InputError, match="--overwrite"):
        convert(SHOP, overwrite=False)
    with pytest.raises(InputError, match="holds none of the log's items"):
        convert(SHOP, items=pd.DataFrame({"item": ["unknown"], "a": 1}))
    assert rows() == EVENTS
    Path("dataset/out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"would delete .*notes\.txt"):
        convert(SHOP)
    Path("dataset/out/notes.txt").unlink()
    assert convert(SHOP, **FUNNEL).events == len(rows()) == len(SHOP)
    assert os.listdir("dataset") == ["out"]


PRESETS = {
    "userbehavior": (
        "1,2,3,pv,1511600000\n1,2,3,buy,1511600001\n1,2,3,pv,-5",
        ("1", "2", "view", 1511600000),
    ),
    "tianchi-mobile": (
        "user_id,item_id,behavior_type,user_geohash,item_category,time\n"
        "1,2,2,,3,2014-12-06 02\n1,2,4,x,3,2014-12-06 03",
        ("1", "2", "favourite", 1417831200),
    ),
    "diginetica": (
        "session_id;user_id;item_id;timeframe;eventdate\n1;NA;2;1500;2016-05-09",
        ("1", "2", 1462752001.5),
    ),
    "diginetica ": (
        "sessionId;userId;itemId;timeframe;eventdate\n1;NA;2;1500;2016-05-09",
        ("1", "2", 1462752001.5),
    ),
    "yoochoose": ("1,2014-04-07T00:00:01.250Z,2,S", ("1", "2", 1396828801.25)),
    "ijcai15": (
        "user_id,item_id,cat_id,seller_id,brand_id,time_stamp,action_type\n1,2,3,4,,111,3\n1,2,3,4,5,1111,2",
        ("1", "2", "favourite", -2208124800),
    ),
    "retailrocket": (
        "timestamp,visitorid,event,itemid,transactionid\n1433000000117,1,addtocart,2,\n1433000000118,1,transaction,2,9",
        ("1", "2", "cart", 1433000000.117),
    ),
    "rees46": (
        "event_time,event_type,product_id,category_id,category_code,brand,price,user_id,user_session\n"
        "2019-10-01 00:00:00 UTC,purchase,2,3,a.b,,1.5,1,s-1",
        ("1", "2", "buy", 1569888000, "s-1"),
    ),
}


@pytest.mark.parametrize("preset", PRESETS)
def test_presets(preset):
    content, first_row = PRESETS[preset]
    Path("log").write_text(content)
    report = recbole_ext.convert("log", "dataset/out", preset=preset.strip())
    assert rows()[0] == first_row
    assert not report.broken
