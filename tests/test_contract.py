"""What every model of ours promises, through our entry points and through RecBole's."""

import copy
import json
from pathlib import Path

import pandas as pd
import pytest
import recbole.trainer
import torch
import yaml
from recbole.quick_start import load_data_and_model, objective_function, run_recbole
from recbole.trainer import HyperTuning
from recbole.utils import get_model
from recbole.utils.case_study import full_sort_scores, full_sort_topk

from recbole_ext.errors import DivergedError, InputError
from recbole_ext.models.base import Stepwise, Untrained
from recbole_ext.settings.table import MODELS
from tests.helpers import (
    QUICK,
    assert_same_weights,
    build,
    load,
    pairs,
    python,
    run,
    weights,
    write_events,
)

TRAINED = [name for name in MODELS if not issubclass(get_model(name), Untrained)]
PHASED = [name for name in TRAINED if get_model(name).phases is not Stepwise.phases]
RANKING = [name for name in MODELS if MODELS[name].task != "clicks"]
ranking_models = pytest.mark.parametrize("model", RANKING)
every_model = pytest.mark.parametrize("model", MODELS)
trained_models = pytest.mark.parametrize("model", TRAINED)


def checkpoint(result, name="best"):
    return Path(result["run_folder"], f"{name}.pth")


def all_scores(path):
    _, model, dataset, _, valid, _ = load_data_and_model(path)
    inputs = valid.dataset[:] if valid.is_sequential else dataset.get_user_feature()
    return model.eval().full_sort_predict(inputs)


@trained_models
def test_the_seed_decides_the_result(shop, model):
    first, again, other = (weights(checkpoint(run(model, seed=seed))) for seed in (1, 1, 2))
    assert_same_weights(first, again)
    with pytest.raises(AssertionError):
        assert_same_weights(first, other)


@every_model
def test_run_recbole_gives_the_same_scores(shop, model):
    ours, theirs = run(model), run_recbole(model, "shop", config_dict=dict(QUICK))
    assert (ours["valid"], ours["test"]) == (theirs["best_valid_result"], theirs["test_result"])


@every_model
def test_run_recbole_refuses_to_refit(shop, model):
    with pytest.raises(InputError, match="refit"):
        run_recbole(model, "shop", config_dict=QUICK | {"refit": True})


@pytest.mark.parametrize(("timed", "refit"), [(True, True), (False, False)])
@every_model
def test_other_test_items_change_nothing_in_training(shop, model, timed, refit):
    catalogue = pd.DataFrame({"item_id": shop.item_id.unique()})
    keeper = catalogue.assign(user_id="keeper", behavior="view", timestamp=0)
    events = pd.concat([shop, keeper], ignore_index=True)
    events = events if timed else events.drop(columns="timestamp")
    write_events("shop", events)
    for user, item in sorted(pairs(load("OwnHistory", **QUICK).test.dataset)):
        own = events.user_id == user
        untouched = min(set(catalogue.item_id) - set(events.item_id[own]))
        events.loc[own & (events.item_id == item) & (events.behavior == "buy"), "item_id"] = (
            untouched
        )
    write_events("other", events)

    first, second = (run(model, name, refit=refit) for name in ("shop", "other"))
    assert first["test"] != second["test"]
    assert first["valid"] == second["valid"]
    name = "refit" if refit else "best"
    assert torch.equal(*(all_scores(checkpoint(result, name)) for result in (first, second)))


def test_a_fresh_process_reloads_what_was_tested(shop):
    results = [run(model, refit=True) for model in MODELS]
    script = """
import json, sys
import recbole_ext
from recbole.quick_start import load_data_and_model
from recbole.utils import get_trainer
for path in sys.argv[1:]:
    config, model, dataset, train, valid, test = load_data_and_model(path)
    trainer = get_trainer(config["MODEL_TYPE"], config["model"])(config, model)
    print(json.dumps(trainer.evaluate(test, load_best_model=False)))
"""
    lines = python("-c", script, *(checkpoint(result, "refit") for result in results)).splitlines()
    assert list(map(json.loads, lines)) == [result["test"] for result in results]


@trained_models
def test_recboles_plain_trainer_gives_the_same_metrics(shop, model):
    data = build(model, **QUICK)
    plain = type("Plain", (recbole.trainer.Trainer,), {})(data.config, data.model)
    ours, theirs = (t.evaluate(data.test, load_best_model=False) for t in (data.trainer, plain))
    assert theirs == pytest.approx({name: ours[name] for name in theirs})


@ranking_models
def test_full_sort_topk_gives_the_lists_that_were_scored(shop, model):
    data = build(model, **QUICK)
    data.trainer.fit(data.train, data.valid)
    data.trainer.evaluate(data.test)
    _, reloaded, *_, test = load_data_and_model(data.trainer.saved_model_file)
    scores = full_sort_scores(test.users, reloaded, test)
    best, _ = full_sort_topk(test.users, reloaded, test, k=10)  # It orders ties as it pleases.
    if test.is_sequential:  # For these, RecBole's function masks nothing.
        best = scores.masked_fill(torch.from_numpy(test.bought.toarray()), -torch.inf).topk(10)[0]
    assert torch.equal(best, scores.gather(1, torch.from_numpy(data.trainer.ranking.items[:, :10])))


@every_model
def test_predict_agrees_with_full_ranking(shop, model):
    data = build(model, **QUICK)
    rows = data.train.dataset[:]
    scores = data.model.eval().full_sort_predict(rows).view(len(rows), -1)
    torch.testing.assert_close(data.model.predict(rows), scores[range(len(rows)), rows["item_id"]])


@trained_models
def test_scores_follow_the_weights(shop, model):
    data = build(model, **QUICK)
    rows, initial = data.test.dataset[:], copy.deepcopy(data.model.state_dict())
    before = data.model.eval().predict(rows)
    data.trainer.fit(data.train, data.valid)
    assert not torch.equal(data.model.predict(rows), before)
    data.model.load_state_dict(initial)
    assert torch.equal(data.model.predict(rows), before)


@trained_models
def test_resume_checkpoint_ends_as_an_unbroken_fit(shop, model):
    settings = QUICK | {"eval_step": 0} | ({"pretrain_epochs": 2} if model in PHASED else {})
    unbroken, half, resumed = (build(model, **settings | {"epochs": n}) for n in (4, 2, 4))
    for data in unbroken, half:
        torch.manual_seed(0)  # For dropout.
        data.trainer.fit(data.train)
    resumed.trainer.resume_checkpoint(half.trainer.saved_model_file)
    resumed.trainer.fit(resumed.train)
    assert_same_weights(resumed.model.state_dict(), unbroken.model.state_dict())
    assert_same_weights(copy.deepcopy(resumed.model).state_dict(), unbroken.model.state_dict())


@trained_models
def test_recboles_plain_trainer_trains_it_too(shop, model):
    data = build(model, **QUICK | {"epochs": 6, "learning_rate": 0.01})
    batches = list(data.train)

    def loss():
        return sum(sum(data.model.eval().calculate_loss(batch)).item() for batch in batches)

    before = loss()
    type("Plain", (recbole.trainer.Trainer,), {})(data.config, data.model).fit(data.train)
    assert loss() < 0.99 * before


@pytest.mark.parametrize(
    ("model", "algo"),
    [("TSL_MBR", "exhaustive"), ("TSL_MBR", "bayes"), *((m, "random") for m in TRAINED)],
)
def test_hyper_tuning_gives_the_same_scores(shop, model, algo):
    Path("fixed.yaml").write_text(yaml.safe_dump(QUICK | {"model": model, "dataset": "shop"}))
    space = {"choice": {"learning_rate": [0.01, 0.001]}}
    if algo != "exhaustive":
        space["quniform"] = {"embedding_size": [4, 12, 4]}  # These come as floats.
    tuner = HyperTuning(
        objective_function,
        params_dict=space,
        fixed_config_file_list=["fixed.yaml"],
        algo=algo,
        max_evals=2,
    )
    tuner.run()
    assert len(tuner.score_list) == 2
    best = tuner.params2result[tuner.params2str(tuner.best_params)]
    assert best["test_result"] == run(model, **tuner.best_params)["test"]


@pytest.mark.parametrize("model", [name for name in MODELS if name not in TRAINED])
def test_hyper_tuning_takes_a_model_with_nothing_to_train(shop, model):
    Path("fixed.yaml").write_text(yaml.safe_dump(QUICK | {"model": model, "dataset": "shop"}))
    space = {"choice": {"behaviors": ["cart,buy", "view,buy"]}}
    tuner = HyperTuning(
        objective_function, params_dict=space, fixed_config_file_list=["fixed.yaml"]
    )
    tuner.run()
    assert len(tuner.score_list) == 2
    assert (
        tuner.best_score
        == run(model, **tuner.best_params)["valid"][
            load(model, **QUICK).config["valid_metric"].lower()
        ]
    )


@trained_models
def test_a_diverging_run_says_so(shop, model):
    with pytest.raises(DivergedError, match="NaN"):
        run(model, learning_rate=1e30)


@every_model
def test_a_user_who_has_touched_every_item_trains(shop, model):
    catalogue = pd.DataFrame({"item_id": shop.item_id.unique()})
    everything = [
        catalogue.assign(user_id="all", behavior=b, timestamp=t)
        for t, b in enumerate(["view", "buy"])
    ]
    write_events("shop", pd.concat([shop, *everything]))
    scores = run(model, topk=[10, 20, 500])["test"]
    assert 0 < scores["hit@10" if model in RANKING else "auc"] < 1
