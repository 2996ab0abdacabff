"""Models that train twice in one run."""

import json
import os
from pathlib import Path

import pytest
import recbole.trainer

import recbole_ext
from tests.helpers import (
    QUICK,
    assert_same_run,
    assert_same_weights,
    build,
    interrupt,
    run,
    weights,
)

phased_models = pytest.mark.parametrize("model", ["ABD_MBR", "MB_CGCN"])
EARLY_STOP = {"epochs": 30, "stopping_step": 1, "learning_rate": 0.05}


def history(result, fit):
    return json.loads(Path(result["run_folder"], "run.json").read_text())["fits"][fit]["history"]


@phased_models
def test_each_phase_keeps_its_best_epoch_and_a_refit_repeats_both(shop, model):
    result = run(model, refit=True, **EARLY_STOP)
    for phase, key in enumerate(["pretrain_epochs", "epochs"], start=1):
        first, refit = (
            [epoch for epoch in history(result, fit) if epoch["phase"] == phase]
            for fit in ("best", "refit")
        )
        best = max(reversed(first), key=lambda epoch: epoch["valid"]["ndcg@10"])
        assert result[key] == best["epoch"] == len(refit) < len(first)
    assert result["valid"] == best["valid"]


@phased_models
def test_the_epochs_after_the_best_leave_no_trace(shop, model):
    searched = run(model, **EARLY_STOP)
    chosen = {key: searched[key] for key in ("pretrain_epochs", "epochs")}
    direct = run(model, **EARLY_STOP | chosen, eval_step=0)
    assert_same_weights(*(weights(f"{r['run_folder']}/best.pth") for r in (searched, direct)))


@pytest.mark.parametrize("after_epochs", [1, 2, 3, 4, 7])
@pytest.mark.parametrize("pretraining", ["reuse", "discard"])
def test_a_run_resumes_in_any_phase(shop, monkeypatch, pretraining, after_epochs):
    settings = {"model": "ABD_MBR", "pretraining": pretraining, "refit": True, "node_dropout": 0.2}
    interrupt(monkeypatch, after_epochs, **settings)
    assert_same_run(run(**settings), recbole_ext.resume("broken"))


@phased_models
def test_recboles_plain_trainer_runs_both_phases_even_without_saving(shop, model):
    expected = run(model, **EARLY_STOP, checkpoint_dir="runs")["valid"]
    data = build(model, **QUICK | EARLY_STOP)
    trainer = recbole.trainer.Trainer(data.config, data.model)
    assert trainer.fit(data.train, data.valid, saved=False)[1] == expected
    assert os.listdir("saved") == []
