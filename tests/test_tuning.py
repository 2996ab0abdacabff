"""`tune`: its spaces, its trials, and a study that is shared or interrupted."""

import json
import math
import signal
import time
from pathlib import Path

import pandas as pd
import pytest

import recbole_ext
from recbole_ext import InputError
from recbole_ext.data.dataset import BehaviorDataset
from recbole_ext.data.split import Part
from recbole_ext.settings.table import MODELS
from recbole_ext.training.trainer import Trainer
from recbole_ext.tuning.space import Space
from recbole_ext.tuning.trials import Trials
from tests.helpers import QUICK, start_python

RATES = {"learning_rate": [0.05, 0.01, 0.001]}


def tune(model="TSL_MBR", trials=3, space=RATES, dataset="shop", **settings):
    return recbole_ext.tune(model, dataset, trials, space=space, **QUICK | settings)


def column(result, name):
    return [row[name] for row in result["trials"]]


@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"OwnHistory"}))
def test_each_models_own_space_gives_settings_that_train_to_the_same_score(shop, model):
    result = tune(model, 2, space=None, epochs=1, prune=False)
    assert "complete" in column(result, "state")
    assert recbole_ext.run(config_files=result["config_file"])["valid"] == result["valid"]


@pytest.mark.parametrize(
    ("model", "dataset", "space"),
    [
        ("TSL_MBR", "shop", RATES | {"negatives_avoid": ["behavior", "all"]}),
        ("BDSN", "shop", {"MAX_ITEM_LIST_LENGTH": [1, 5], "hidden_size": [4, 8]}),
        ("BPR", "clicks", RATES),
    ],
)
def test_every_trial_scores_as_a_run_of_its_own(shop, clicks, model, dataset, space):
    stock = {"behaviors": None, "USER_ID_FIELD": "session_id", "load_col": None}
    fixed = {k: v for k, v in QUICK.items() if k not in space} | (stock if model == "BPR" else {})
    result = recbole_ext.tune(model, dataset, 4, space=space, prune=False, **fixed)
    for row in result["trials"]:
        alone = recbole_ext.run(model, dataset, **fixed, **{key: row[key] for key in space})
        assert alone["valid"][result["metric"]] == row["score"]
    assert result["score"] == max(column(result, "score"))


def test_the_data_is_loaded_once_and_the_test_is_never_scored(shop, monkeypatch):
    loads, parts, load, evaluate = [], set(), BehaviorDataset._load_events, Trainer.evaluate
    monkeypatch.setattr(BehaviorDataset, "_load_events", lambda d: loads.append(load(d)))

    def spy(trainer, loader, *args, **options):
        parts.add(loader.dataset.part)
        return evaluate(trainer, loader, *args, **options)

    monkeypatch.setattr(Trainer, "evaluate", spy)
    result = tune(refit=True)
    assert (len(loads), parts) == (1, {Part.VALID})
    assert "refit: true" in Path(result["config_file"]).read_text()


def test_a_grid_is_covered_once_and_the_defaults_go_first(shop):
    result = tune("TagKNN", 100, {"tag_weight": [3, 1, 2], "shrinkage": [5, 0, 9, 7]})
    tried = list(zip(column(result, "tag_weight"), column(result, "shrinkage"), strict=True))
    assert (len(tried), len(set(tried)), tried[0]) == (12, 12, (1, 0))


@pytest.mark.parametrize(("metric", "sign"), [("AUC", 1), ("LogLoss", -1)])
def test_weak_trials_are_stopped_early_and_the_best_is_not(shop, monkeypatch, metric, sign):
    steps = []

    def train(self, config, on_score):
        score = sign * (config["hidden_size"] * 10 + config["shared_size"])
        for step in range(20):
            steps.append(step)
            on_score(score)
        return {"score": score, "valid": {}}

    monkeypatch.setattr(Trials, "train", train)
    space = {"hidden_size": [1, 2, 3, 4], "shared_size": [1, 2, 3, 4]}
    result = tune("BDSN", 16, space, valid_metric=metric)
    assert result["settings"] == {"hidden_size": 4, "shared_size": 4}
    assert len(steps) < 16 * 20 / 2


def test_a_failed_trial_spares_the_others(shop):
    result = tune(space={"learning_rate": [1e30, 0.01]})
    failed = next(row for row in result["trials"] if row["learning_rate"] > 1)
    assert (failed["state"], result["settings"]) == ("failed", {"learning_rate": 0.01})
    assert "NaN" in failed["error"]
    with pytest.raises(InputError, match=r"No trial was completed.*never validated"):
        tune(eval_step=0, output_dir="other")


def test_an_interrupted_study_ends_as_an_unbroken_one(shop, monkeypatch):
    space = {"learning_rate": {"low": 0.001, "high": 0.1, "log": True}}
    whole = tune(trials=4, space=space, prune=False, output_dir="whole")
    train, calls = Trials.train, iter(range(2))

    def interrupted(*args):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return train(*args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trials, "train", interrupted)
        tune(trials=4, space=space, prune=False, output_dir="broken")
    with Path("broken/journal.log").open("a") as journal:
        journal.write('{"op_code":5,"wor')  # What a full disk leaves.
    resumed = tune(trials=4, space=space, prune=False, output_dir="broken")
    for name in "learning_rate", "score", "state":
        assert column(resumed, name) == column(whole, name)


def test_processes_share_a_study_and_take_over_from_a_killed_one(shop):
    Path("space.hyper").write_text("learning_rate choice [0.1,0.05,0.02,0.01,0.005,0.002]\n")
    command = "-m recbole_ext tune -m TSL_MBR -d shop --space space.hyper --output_dir study"
    command += " --behaviors=view,cart,buy --epochs=60 --eval_step=60 --prune=False --trials=6"
    killed, survivor = (start_python(*command.split()) for _ in range(2))
    while len(list(Path("study").glob(".trial-*.lock"))) < 2:
        assert killed.poll() is None, killed.communicate()
        time.sleep(0.01)
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    output, errors = survivor.communicate()
    assert "recbole-ext train --config_files=study/best.yaml" in output, errors
    table = pd.read_csv("study/trials.csv")
    assert (table.learning_rate.nunique(), list(table.state)) == (6, ["complete"] * 6)


def test_a_study_refuses_other_terms_and_other_folders(shop):
    tune(trials=1, output_dir="study")
    with pytest.raises(InputError, match="has epochs: 3, and not 4"):
        tune(epochs=4, output_dir="study")
    with pytest.raises(InputError, match="has space"):
        tune(space={"n_layers": [1, 2]}, output_dir="study")
    with pytest.raises(InputError, match="neither empty nor a study"):
        tune(output_dir="dataset")
    Path("dataset/shop/shop.inter").write_text(
        Path("dataset/shop/shop.inter").read_text() + "u1\ti2\tcart\t5\n"
    )
    with pytest.raises(InputError, match="has data"):
        tune(output_dir="study")
    Path("study/study.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="format version 2"):
        tune(output_dir="study")


def test_hyper_files_are_read_as_recbole_means_them():
    lines = [
        "learning_rate loguniform -8, 0",
        "",
        "mlp_hidden_size\tchoice ['[64,64]', '[128]']  # As RecBole's examples write lists.",
        "dropout_prob uniform 0,0.5",
        "embedding_size quniform 8, 32, 8",
    ]
    Path("a.hyper").write_text("\r\n".join(lines), encoding="utf-8-sig", newline="")
    assert Space("BDSN", "a.hyper", {}).entries == {
        "learning_rate": {"low": math.exp(-8), "high": 1, "log": True},
        "mlp_hidden_size": [[64, 64], [128]],
        "dropout_prob": {"low": 0, "high": 0.5},
        "embedding_size": {"low": 8, "high": 32, "step": 8},
    }
    Path("a.hyper").write_text("\nlearning_rate choice [open('made', 'w')]")
    with pytest.raises(InputError, match="line 2"):
        Space("BDSN", "a.hyper", {})
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": {"learning_rat": [0.1]}}, "Did you mean 'learning_rate'"),
        ({"space": {"n_layers": [1, 9]}}, "n_layers can't be 9"),
        ({"space": {"n_layers": {"low": 3, "high": 1}}}, "can't have n_layers"),
        ({"space": {"n_layers": 2}}, "takes a list of choices"),
        ({"space": {"valid_metric": ["Hit@10"]}}, "would not be comparable"),
        ({"space": "missing.hyper"}, "missing.hyper"),
        ({"learning_rate": 0.1}, "nothing to search"),
        ({"trials": 0}, "trials can't be 0"),
        ({"model": "BPR", "space": None}, "Give one with --space"),
    ],
)
def test_wrong_input_is_refused_before_anything_is_written(shop, arguments, message):
    with pytest.raises(InputError, match=message):
        tune(**arguments)
    assert not Path("saved").exists()
