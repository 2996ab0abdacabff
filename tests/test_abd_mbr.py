import numpy as np
import pandas as pd
import pytest
import torch
from recbole.quick_start import load_data_and_model

from recbole_ext.cli.train import summary
from recbole_ext.errors import InputError
from recbole_ext.ops import editing
from tests.helpers import QUICK, assert_same_weights, build, run, with_plain_twin, write_events
from tests.plain_graphs import dense_propagation
from tests.plain_hierarchies import PlainABDMBR


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"editing": "top"},
        {"editing": "none"},
        {"aggregation": "none"},
        {"active_threshold": 0, "edit_count": 8},  # Some would lose every edge.
        {"active_threshold": 100, "edit_count": 115},  # Some lack fewer items than that.
    ],
    ids=str,
)
def test_editing_follows_the_rule_user_by_user(shop, settings, monkeypatch):
    monkeypatch.setattr(editing, "_BLOCK", 500)
    data, plain = with_plain_twin(PlainABDMBR, **{"active_threshold": 5} | settings)
    expected = plain.edited_matrices()
    data.model.edit_graphs()

    # Only the behaviors' graphs change: the twin keeps its union graph and its degrees.
    plain.over_behavior = [dense_propagation(matrix) for matrix in expected]
    torch.testing.assert_close(data.model.vectors(), plain.vectors())
    before = [matrix.toarray() for matrix in plain.matrices]
    assert list(data.model.report()["edits"].values()) == [
        {"added": (new > old).sum(), "removed": (new < old).sum()}
        for old, new in zip(before, expected, strict=True)
    ]


def test_a_run_reports_its_edits_and_a_checkpoint_keeps_them(shop):
    result = run("ABD_MBR", active_threshold=5)
    assert min(result["edits"]["buy"].values()) > 0
    assert f"{result['edits']['view']['removed']}\n" in summary(result)
    _, model, *_ = load_data_and_model(f"{result['run_folder']}/best.pth")
    assert model.report()["edits"] == result["edits"]


def test_without_pretraining_there_is_one_phase_and_no_edit(shop):
    result = run("ABD_MBR", pretraining="none")
    assert "pretrain_epochs" not in result
    assert result["edits"]["view"] == {"added": 0, "removed": 0}


@pytest.mark.parametrize("pretraining", ["reuse", "discard"])
def test_the_second_training_starts_from_the_pretrained_weights_or_afresh(shop, pretraining):
    pretrained = build("ABD_MBR", **QUICK, pretraining="none")
    pretrained.trainer.fit(pretrained.train)
    second = build("ABD_MBR", **QUICK | {"epochs": 0}, pretrain_epochs=3, pretraining=pretraining)
    second.trainer.fit(second.train)
    for ours, theirs in zip(second.model.parameters(), pretrained.model.parameters(), strict=True):
        assert torch.equal(ours, theirs) == (pretraining == "reuse")


@pytest.mark.parametrize("model", ["ABD_MBR", "MB_HGCN"])
def test_an_item_without_edges_stays_finite(shop, model):
    last = shop[shop.behavior == "buy"].groupby("user_id").tail(1)
    write_events("shop", pd.concat([shop, last.assign(item_id="new", timestamp=2e9)]))
    data = build(model, **QUICK)
    data.trainer.fit(data.train)
    assert not data.model.item_degrees[data.dataset.token2id("item_id", "new")].any()
    assert all(side.isfinite().all() for side in data.model.vectors())


@pytest.mark.parametrize("dropout", ["node_dropout", "message_dropout"])
def test_dropout_acts_in_training_only(shop, dropout):
    plain, dropping = (build("ABD_MBR", **QUICK, **{dropout: rate}) for rate in (0, 0.5))
    batch = next(iter(plain.train))
    assert not np.isclose(plain.model.loss(batch).item(), dropping.model.loss(batch).item())
    assert_same_weights(*(enumerate(data.model.eval().vectors()) for data in (plain, dropping)))


def test_a_cascade_needs_one_depth_or_one_for_each_behavior(shop):
    with pytest.raises(InputError, match="one for each of view, cart, buy"):
        run("CRGCN", n_layers="1,2")
