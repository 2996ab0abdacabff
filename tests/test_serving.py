"""A saved model in Python: that it serves what was evaluated, and how it takes requests."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.quick_start import load_data_and_model

import recbole_ext
from recbole_ext import InputError, Recommender, UnknownItemsWarning
from recbole_ext.settings.table import MODELS
from recbole_ext.training.trainer import Trainer
from tests.helpers import BY_SESSION, QUICK, build, python, run
from tests.plain_sessions import histories

RANKING = [name for name in MODELS if MODELS[name].task != "clicks"]


def evaluated(result, name):
    """The tested checkpoint's trainer after its test, and the ids."""
    config, model, dataset, _, _, test = load_data_and_model(f"{result['run_folder']}/{name}.pth")
    trainer = Trainer(config, model)
    trainer.evaluate(test, load_best_model=False)
    return trainer, test, dataset.field2id_token


def lists(table):
    return table.groupby("user", sort=False).item.agg(list).tolist()


def events_of(shop, user):
    rows = shop[shop.user_id == user]
    return list(zip(rows.item_id, rows.behavior, rows.timestamp, strict=True))


@pytest.mark.parametrize(("model", "refit"), [*((m, False) for m in RANKING), ("ABD_MBR", True)])
def test_the_served_lists_are_the_evaluated_ones(shop, model, refit, monkeypatch):
    result = run(model, refit=refit)
    trainer, test, ids = evaluated(result, "refit" if refit else "best")
    shutil.move(Path(result["run_folder"], "model"), "copy")
    shutil.rmtree("dataset")
    for name in "load", "loads", "Unpickler":
        monkeypatch.setattr(pickle, name, None)

    recommender = Recommender.load("copy")
    served = recommender.recommend(ids["user_id"][test.users], k=20)
    assert lists(served) == ids["item_id"][trainer.ranking.items[:, :20]].tolist()
    assert not served.popular.any()

    # Whatever the model, a history gets a list of its own, whoever else is in the request.
    both = {name: events_of(shop, user) for name, user in (("a", "u1"), ("b", "u2"))}
    together = recommender.recommend(history=both)
    alone = recommender.recommend(history=both["b"])
    assert lists(together)[0] != lists(together)[1] == alone.item.tolist()
    assert not together.popular.any()
    rescored = recommender.score(history=both["b"], items=alone.item)
    assert rescored.score.tolist() == pytest.approx(alone.score.tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("model", "settings"),
    [("RAGGNN", BY_SESSION), ("STAN", BY_SESSION), ("RAGGNN", {"protocol": False})],
)
def test_a_live_session_gets_the_evaluated_scores(clicks, model, settings):
    result = recbole_ext.run(model, "clicks", **settings, epochs=1)
    trainer, test, ids = evaluated(result, "best")
    rows, recommender = test.dataset[:], Recommender.load(result["run_folder"])
    sessions = {n: ids["item_id"][past.numpy()] for n, past in enumerate(histories(rows))}
    scores = trainer.model.full_sort_predict(rows)[:, 1:]
    served = recommender.recommend(history=sessions, k=5)
    assert served.score.tolist() == pytest.approx(scores.topk(5)[0].flatten().tolist(), abs=1e-5)
    if settings is not BY_SESSION:  # There, each tested session is a stored user.
        users = ids["session_id"][rows["session_id"].numpy()]
        assert lists(recommender.recommend(users, k=5)) == lists(served)


def test_bdsn_serves_the_evaluated_probabilities(readers):
    result = recbole_ext.run("BDSN", "readers", epochs=2, MAX_ITEM_LIST_LENGTH=5)
    trainer, test, ids = evaluated(result, "best")
    rows, recommender = test.dataset[:20], Recommender.load(result["run_folder"])
    columns = (rows[key].tolist() for key in ("user_id", "item_id"))
    for user, item, chance in zip(*columns, trainer.model.predict(rows).tolist(), strict=True):
        user, item = ids["user_id"][user], ids["item_id"][item]
        past = readers[readers.user_id == user].sort_values("timestamp")[:-1].iloc[::-1]
        for history in None, past:
            served = recommender.score(user, [item], history=history)
            assert served.score.item() == pytest.approx(chance, abs=1e-6)
    with pytest.raises(InputError, match="needs a time"):
        recommender.recommend(history=["i1", "i2"])

    dated = [
        {"item": "i1", "time": "2027-01-15T08:00:00Z"},
        {"item": "i2", "time": "2027-01-15 09:00:05+01:00"},
    ]
    numbered = [("i1", None, 1_800_000_000), ("i2", None, 1_800_000_005)]
    pd.testing.assert_frame_equal(*(recommender.recommend(history=h) for h in (dated, numbered)))


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("TSL_MBR", {"n_layers": 2}),
        ("TSL_MBR", {"local_input": "separate"}),
        ("ABD_MBR", {}),
        ("MB_HGCN", {"n_layers": 3}),
        ("CRGCN", {"n_layers": [1, 2, 1]}),
        ("MB_CGCN", {"n_layers": [2]}),
    ],
)
def test_folding_in_gives_a_trained_user_but_for_their_own_embedding(shop, model, settings):
    network = (data := build(model, **QUICK | settings)).model
    getattr(network, "complete_cascade", lambda: None)()
    users = network.embedding.data.view(network.n_nodes, -1)[: network.n_users]
    users[:] = users[1].clone()
    folded = network.eval().fold_in(data.dataset.training_order())
    torch.testing.assert_close(folded, network.vectors()[0])


@pytest.mark.parametrize("model", ["CascadingRank", "OwnHistory", "TagKNN"])
def test_a_stored_users_history_gives_their_own_scores_or_nearly(shop, model):
    recommender = Recommender.load(run(model, refit="all")["run_folder"])
    stored = recommender.score("u3", recommender.items).score
    live = recommender.score(events_of(shop, "u3"), recommender.items).score
    assert live.tolist() == pytest.approx(stored.tolist(), abs=0.02 * float(stored.max()))


def test_exclusions_and_lists_leave_shorter_lists(served):
    recommender, own = Recommender.load(served.folder), served.events.query("user_id == 'u1'")
    everything, bought = set(served.events.item_id), set(own.item_id[own.behavior == "buy"])

    def items(*users, **options):
        return set(recommender.recommend(*users, k=10**9, **options).item)

    for who in {"users": "u1"}, {"history": own.drop(columns="user_id")}:
        assert items(**who) == everything - bought
        assert items(**who, exclude="visited") == everything - set(own.item_id)
        assert items(**who, exclude="nothing") == everything
    new, other = sorted(everything - bought)[:2]
    assert items("u1", history=[(new, "buy")]) == everything - bought - {new}
    assert items("u1", allow=[*bought, new, other], deny=other) == {new}
    assert recommender.recommend("u1", allow=[]).columns.tolist() == [
        "user",
        "item",
        "rank",
        "score",
        "popular",
    ]


def test_unknown_users_get_popular_items_and_unknown_items_are_reported(served):
    recommender = Recommender.load(served.folder)
    table = recommender.recommend(["[PAD]", "u1", 7], k=2)
    assert table.user.tolist() == ["[PAD]", "[PAD]", "u1", "u1", "7", "7"]
    assert table.popular.tolist() == [True, True, False, False, True, True]
    counts = served.events.query("behavior == 'buy'").item_id.value_counts()
    assert table.score[:2].tolist() == counts[table.item[:2]].tolist() == counts[:2].tolist()
    with pytest.raises(InputError, match="'nobody'"):
        recommender.recommend(["u1", "nobody"], unknown="error")

    known = recommender.recommend(history=[("i1", "view")])
    with pytest.warns(UnknownItemsWarning):
        mixed = recommender.recommend(history=[("gone", "cart"), ("i1", " View")], deny=["lost"])
        scores = recommender.score("u1", ["i2", "gone"])
        assert recommender.recommend(history=[("gone", "cart")]).popular.all()
    assert mixed.equals(known)
    assert mixed.attrs["unknown_items"] == ["gone", "lost"]
    assert scores.score.isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "users: give users"),
        ({"users": [1.5]}, "users: an id"),
        ({"users": "u1", "k": 0}, "k: "),
        ({"users": "u1", "exclude": "seen"}, "exclude: "),
        ({"history": "i1"}, "a list of events"),
        ({"history": ["i1"]}, "needs its behavior"),
        ({"history": [("i1", "veiw")]}, "Did you mean 'view'"),
        ({"history": [("i1", "view", 1), ("i2", "view")]}, "or for none"),
        ({"history": [("i1", "view", "03/04/2027")]}, "ISO 8601"),
        ({"history": [{"sku": "i1"}]}, "an event has"),
        ({"history": pd.DataFrame({"sku": ["i1"]})}, "reads as sku"),
        ({"users": ["u1", "u2"], "history": [("i1", "view")]}, "which of the users"),
    ],
)
def test_a_wrong_request_names_its_cause(served, arguments, cause):
    with pytest.raises(InputError, match=cause):
        Recommender.load(served.folder).recommend(**arguments)


def test_vectors_give_the_scores_and_the_similar_items(served):
    recommender = Recommender.load(served.folder)
    users, items = recommender.user_vectors(), recommender.item_vectors()
    scores = recommender.score("u1", items.index).score
    assert scores.tolist() == pytest.approx((items @ users.loc["u1"]).tolist(), abs=1e-5)
    units = items.div(np.linalg.norm(items, axis=1), axis=0)
    nearest = (units @ units.loc["i5"]).drop("i5").nlargest(4)
    similar = recommender.similar_items("i5", k=3, deny=nearest.index[0])
    assert similar.item.tolist() == nearest.index[1:].tolist()
    assert similar.score.tolist() == pytest.approx(nearest[1:].tolist(), abs=1e-5)


def test_a_model_without_vectors_says_so(shop):
    recommender = Recommender.load(run("OwnHistory")["run_folder"])
    for ask in recommender.user_vectors, lambda: recommender.similar_items("i1"):
        with pytest.raises(InputError, match="OwnHistory has no vectors"):
            ask()


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("tensors.safetensors", lambda b: b[:-1] + bytes([b[-1] ^ 1]), "safetensors is damaged"),
        ("ids.json", lambda b: b[:99], "ids.json is damaged"),
        ("manifest.json", lambda b: b[:99], "manifest.json is damaged"),
        ("manifest.json", lambda b: b.replace(b'"behaviors"', b'"x"'), "damaged: behaviors"),
        ("manifest.json", lambda b: b.replace(b'"n_layers": 1', b'"n_layers": 2'), "checksum"),
        ("manifest.json", lambda b: b.replace(b'"format": 1', b'"format": 2'), "upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(served, name, change, cause):
    path = shutil.copytree(served.folder / "model", Path("copy")) / name
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        Recommender.load("copy")


def test_resuming_saves_the_model_of_a_finished_run_that_has_none(shop):
    folder = Path(run(refit="all")["run_folder"])
    shutil.move(folder / "model", "original")
    with pytest.raises(InputError, match="--resume"):
        Recommender.load(folder)
    recbole_ext.resume(folder)
    manifests = (
        json.loads(Path(f, "manifest.json").read_text()) for f in ("original", folder / "model")
    )
    assert next(manifests) == next(manifests)


def test_stored_users_are_served_without_importing_recbole(served):
    script = """
import sys, recbole_ext
print(len(recbole_ext.Recommender.load(sys.argv[1]).recommend("u1")), "recbole" in sys.modules)
"""
    assert python("-c", script, served.folder).split() == ["10", "False"]
