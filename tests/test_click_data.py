"""Click samples: what each one may know, and that every model gets the same."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import recbole_ext
from recbole_ext.data.clicks import GAPS
from recbole_ext.data.sampler import PopularitySampler
from recbole_ext.errors import InputError
from recbole_ext.evaluation.clicks import auc
from tests.helpers import LABELED, build, load, write_events
from tests.plain_sessions import histories

NOW = 1_800_000_000


def samples(dataset):
    """Each row as (history, candidate, label), by item ids."""
    batch, ids = dataset[:], dataset.field2id_token["item_id"]
    pasts = ["".join(ids[clicks[clicks > 0].tolist()]) for clicks in histories(batch)]
    return list(zip(pasts, ids[batch["item_id"].tolist()], batch["label"].tolist(), strict=True))


def write_impressions(rows):
    events = pd.DataFrame(rows, columns=["item_id", "label", "timestamp"]).assign(user_id="u")
    write_events("shown", events.assign(timestamp=NOW + events.timestamp).iloc[::-1])


def test_logged_labels_are_used_and_no_sample_sees_its_own_page():
    pages = [("x", "a"), ("y", "b"), ("z", "c"), ("w", "d")]
    write_impressions(
        [(item, n, 5 * t) for t, page in enumerate(pages) for n, item in enumerate(page)]
    )
    data = load("BDSN", "shown")
    assert set(samples(data.train.dataset)) == {
        ("", "x", 0),
        ("", "a", 1),
        ("a", "y", 0),
        ("a", "b", 1),
    }
    assert set(samples(data.valid.dataset)) == {("ab", "z", 0), ("ab", "c", 1)}
    assert set(samples(data.test.dataset)) == {("abc", "w", 0), ("abc", "d", 1)}


def test_gaps_keep_their_seconds_at_todays_times():
    write_impressions([("x", 0, 0), ("a", 1, 1), ("b", 1, 6), ("c", 1, 11.5), ("d", 1, 9999)])
    data = load("BDSN", "shown", click_negatives="uniform")
    assert data.test.dataset[:][GAPS][0, :4].tolist() == [0, 5, 5.5, 0]


def test_logged_negatives_need_a_place_in_time():
    write_events(
        "shown", pd.DataFrame({"user_id": "u", "item_id": list("xabc"), "label": [0, 1, 1, 1]})
    )
    with pytest.raises(InputError, match="click_negatives=uniform"):
        load("BDSN", "shown")


@pytest.mark.parametrize("negatives", ["uniform", "popularity"])
def test_sampled_negatives_are_not_the_users_own_and_only_trainings_change(readers, negatives):
    data = load("DIN", "readers", **LABELED, click_negatives=negatives, n_negatives=2)
    clicked = data.dataset.training_matrices()[-1]
    epochs = [recbole_rows(data.train), recbole_rows(data.train)]
    assert not epochs[0].equals(epochs[1])
    for rows in *epochs, recbole_rows([data.test.dataset[:]]):
        drawn = rows[rows.label == 0]
        assert len(drawn) == 2 * rows.label.sum()
        assert not clicked[drawn.user_id.to_numpy(), drawn.item_id.to_numpy()].any()


def recbole_rows(batches):
    columns = "user_id", "item_id", "label"
    rows = pd.concat(pd.DataFrame({name: batch[name] for name in columns}) for batch in batches)
    return rows.sort_values(list(columns), ignore_index=True)


def test_popularity_sampling_follows_the_counts():
    own = sp.csr_array(np.array([[0, 1, 0, 0, 0], [0, 1, 1, 1, 0]], bool))
    sampler = PopularitySampler(own, np.array([0, 4, 3, 1, 0]))
    first, second = sampler.draw(np.arange(2), 4000, np.random.default_rng(0))
    assert np.bincount(first, minlength=5) / 4000 == pytest.approx([0, 0, 0.75, 0.25, 0], abs=0.03)
    assert set(second) == {4}  # All that is left, though nobody clicked it.


@pytest.mark.parametrize("model", ["DIN", "DIEN", "WideDeep", "PNN"])
def test_recboles_click_models_are_scored_on_bdsns_samples(readers, model):
    settings = LABELED | {"MAX_ITEM_LIST_LENGTH": 6, "mlp_hidden_size": [8], "epochs": 1}
    ours, theirs = load("BDSN", "readers", **settings), load(model, "readers", **settings, seed=7)
    assert samples(theirs.test.dataset) == samples(ours.test.dataset)
    assert theirs.dataset.item_feat.columns == ["item_id", "tags"]
    scores = recbole_ext.run(model, "readers", **settings)["test"]
    assert {"auc", "logloss", "user_auc", "popularity_auc"} <= set(scores)


def test_a_converted_log_gives_its_labels_and_features(readers):
    readers.assign(clicked=readers.index % 3 > 0, session=readers.index // 5).to_csv("log.csv")
    Path("items.csv").write_text("item_id,price\n" + "".join(f"i{n},{n}.5\n" for n in range(60)))
    columns = {"user": "user_id", "item": "item_id", "time": "timestamp", "session": "session"}
    recbole_ext.convert("log.csv", "dataset/log", **columns, label="clicked", items="items.csv")
    data = build("BDSN", "log", epochs=1)
    assert (data.dataset.negatives, data.dataset.uid_field) == ("logged", "user_id")
    assert len(data.model.items.fields) == 2
    assert 0 < data.trainer.fit(data.train, data.valid)[0] < 1


def test_other_models_and_modes_are_refused(readers):
    with pytest.raises(InputError, match="mode: labeled only"):
        load("SASRec", "readers", **LABELED)
    with pytest.raises(InputError, match="must have mode: labeled"):
        load("BDSN", "readers", eval_args={"mode": "uni10"})


@given(st.integers(0, 2**31))
def test_auc_by_group_matches_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    scores, clicked, groups = (
        rng.integers(4, size=40),
        rng.random(40) < 0.4,
        rng.integers(9, size=40),
    )
    mixed = [groups == g for g in range(9) if len(set(clicked[groups == g])) == 2]
    each = [roc_auc_score(clicked[rows], scores[rows]) for rows in mixed]
    assert auc(scores, clicked, groups) == pytest.approx(np.average(each, weights=np.sum(mixed, 1)))


def test_rela_impr_is_relative_to_the_base(readers):
    data = build("BDSN", "readers", base_auc=0.6, metric_decimal_place=8)
    scores = data.trainer.evaluate(data.test, load_best_model=False)
    assert scores["rela_impr"] == pytest.approx((scores["auc"] - 0.5) / 0.1 - 1, abs=1e-5)
    with torch.no_grad():
        data.model.item_layer.bias.fill_(torch.nan)
    with pytest.raises(recbole_ext.DivergedError):
        data.trainer.evaluate(data.test, load_best_model=False)
