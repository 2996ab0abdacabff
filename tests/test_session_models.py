import json

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from recbole.data.interaction import Interaction

import recbole_ext
from recbole_ext.case_study import branch_scores, heat_map
from recbole_ext.errors import InputError
from recbole_ext.models.stan import _keep_largest
from tests.helpers import BY_SESSION, build, with_plain_twin, write_events
from tests.plain_sessions import PlainRAGGNN, histories, plain_stan

DEEP = {"rnn_attention_layers": 2, "gnn_attention_layers": 3, "n_heads": 2}
session_models = pytest.mark.parametrize(
    ("model", "settings"), [("RAGGNN", {}), ("RAGGNN", DEEP), ("STAN", {"n_neighbours": 5})]
)


def batch_of(sessions, width):
    padded = torch.tensor([clicks + [0] * (width - len(clicks)) for clicks in sessions])
    return Interaction({"item_id_list": padded, "item_length": torch.tensor([*map(len, sessions)])})


@pytest.mark.parametrize(
    "variant",
    [
        {},
        DEEP,
        {"rnn_attention_layers": 0},
        {"rnn_attention_layers": 0, "gnn_attention_layers": 0},
        {"fusion": "mean", "n_heads": 4},
        {"fusion": "ffn", "hidden_size": 5},
        {"rnn_layers": 2, "gnn_layers": 3},
        {"similarity": "cosine"},
        {"similarity": "cosine", "click_residual": True},
    ],
    ids=str,
)
def test_raggnn_matches_its_equations(clicks, variant):
    data, plain = with_plain_twin(PlainRAGGNN, "clicks", **BY_SESSION | variant, dropout_prob=0)
    batch = data.train.dataset[:40]
    models = data.model, plain
    torch.testing.assert_close(*(m.full_sort_predict(batch) for m in models), atol=1e-4, rtol=1e-4)
    losses = [model.full_loss(batch) for model in models]
    torch.testing.assert_close(*losses)
    gradients = map(torch.autograd.grad, losses, (list(model.parameters()) for model in models))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    "limits", [{"n_neighbours": 3}, {"sessions_per_item": 2}, {"sessions_per_item": None}], ids=str
)
def test_stan_matches_its_equations(clicks, limits):
    data = build("STAN", "clicks", **BY_SESSION, **limits, age_scale=0.5)
    index = data.dataset.field2token_id["item_id"]
    trained = data.dataset.id2token("session_id", data.train.dataset.inter_feat["session_id"])
    rows = clicks[clicks.session_id.isin(trained)].sort_values("timestamp")
    past = [
        list(zip(session.item_id.map(index), session.timestamp, strict=True))
        for _, session in rows.groupby("session_id")
    ]
    batch = data.test.dataset[:]
    for scores, current in zip(data.model.full_sort_predict(batch), histories(batch), strict=True):
        expected = plain_stan(data.config, past, current.tolist())
        assert scores.tolist() == pytest.approx([expected[i] for i in range(len(scores))], rel=1e-5)


@session_models
def test_scores_follow_the_order_but_not_the_batch_or_the_padding(clicks, model, settings):
    score = build(model, "clicks", **BY_SESSION | settings).model.eval().full_sort_predict
    session = [3, 5, 3, 7, 9]
    alone = score(batch_of([session], 5))[0]
    among = score(batch_of([[1], [2, 4, 6, 8, 2, 4, 1], session, [5, 3, 7, 7, 1]], 30))[2]
    torch.testing.assert_close(alone, among)
    for reordered in [3, 5, 7, 3, 9], [9, 7, 3, 5, 3]:
        assert not torch.allclose(alone, score(batch_of([reordered], 5))[0], atol=1e-5)
    long = [*range(1, 25)]
    torch.testing.assert_close(score(batch_of([long], 24)), score(batch_of([long[-20:]], 20)))


@pytest.mark.parametrize(
    "settings", [{}, {"similarity": "cosine", "sampled_negatives": 10}, {"model": "STAN"}], ids=str
)
def test_it_learns_which_item_follows_which(clicks, settings):
    learning = {"model": "RAGGNN", "epochs": 6, "learning_rate": 0.01, "embedding_size": 16}
    result = recbole_ext.run(dataset="clicks", **BY_SESSION | learning | settings, topk=[3, 20])
    assert result["test"]["hit@3"] > 0.5  # By chance, 0.1.


def test_with_enough_draws_the_sampled_loss_is_the_full_one(clicks):
    data = build("RAGGNN", "clicks", **BY_SESSION, sampled_negatives=10_000, reg_weight=10)
    model, batch = data.model.eval(), data.train.dataset[:32]
    torch.testing.assert_close(model.sampled_loss(batch), model.full_loss(batch))


def test_log_q_correction_keeps_popular_items_likely(clicks):
    """Uncorrected, an item that is a candidate in every batch would be learned as a rare one."""
    is_popular = np.random.default_rng(0).random(len(clicks)) < 0.5
    write_events("clicks", clicks.assign(item_id=clicks.item_id.mask(is_popular, "popular")))
    settings = {"train_batch_size": 16, "sampled_negatives": 4, "embedding_size": 4, "epochs": 10}
    data = build("RAGGNN", "clicks", **BY_SESSION | settings, learning_rate=0.01)
    data.trainer.fit(data.train, saved=False)
    chances = data.model.eval().full_sort_predict(data.train.dataset[:]).softmax(1).mean(0)
    assert chances[data.dataset.token2id("item_id", "popular")].item() == pytest.approx(
        0.5, abs=0.15
    )


def test_the_learning_rate_decays_by_epoch(clicks):
    data = build("RAGGNN", "clicks", **BY_SESSION, epochs=3, lr_decay=0.1, lr_decay_epochs=2)
    rates = []
    data.trainer.on_progress = lambda _: rates.append(data.trainer.optimizer.param_groups[0]["lr"])
    data.trainer.fit(data.train, saved=False)
    assert rates == pytest.approx([1e-3, 1e-3, 1e-4])


def test_heads_must_divide_the_width(clicks):
    with pytest.raises(InputError, match="multiple of n_heads"):
        build("RAGGNN", "clicks", n_heads=3)


def test_the_case_study_ends_in_the_models_own_scores(clicks):
    write_events("clicks", clicks.replace({"item_id": {"i1": "<b>1</b>"}}))
    folder = recbole_ext.run("RAGGNN", "clicks", **BY_SESSION, epochs=1)["run_folder"]
    session = ["i2", "<b>1</b>", "i2", "i7"]
    scores = branch_scores(folder, session)
    assert scores.shape == (5, 4)
    assert not scores.duplicated().any()

    data = build("RAGGNN", "clicks", **BY_SESSION)
    data.trainer.evaluate(data.test, model_file=f"{folder}/best.pth")
    items = data.dataset.token2id("item_id", session).tolist()
    expected = data.model.full_sort_predict(batch_of([items], 4))[0, items]
    assert scores.loc["fused"].tolist() == pytest.approx(expected.tolist(), abs=1e-5)
    labels = json.loads(heat_map(scores).to_json())["layout"]["xaxis"]["ticktext"]
    assert labels == ["i2", "&lt;b&gt;1&lt;/b&gt;", "i2", "i7"]
    with pytest.raises(InputError, match="no item 'nope'"):
        branch_scores(folder, ["i2", "nope"])


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_stan_keeps_the_first_of_equal_neighbours(seed, k):
    rng = np.random.default_rng(seed)
    dense = rng.integers(4, size=(5, 9)).astype(float)
    matrix = sp.eye_array(5, format="csr") @ sp.csr_array(dense)  # A product's rows are unsorted.
    _keep_largest(matrix, k)
    np.put_along_axis(dense, np.argsort(-dense, stable=True)[:, k:], 0, axis=1)
    assert (matrix.toarray() == dense).all()
    assert matrix.data.all()


def test_stan_scores_nothing_for_a_session_without_neighbours(clicks):
    model = build("STAN", "clicks", **BY_SESSION).model
    assert not model.full_sort_predict(batch_of([[0]], 1)).any()
