"""`compare`: its runs, its figures, and what it writes."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recbole_ext
from recbole_ext import InputError
from recbole_ext.cli import main
from recbole_ext.comparison.plan import contenders
from recbole_ext.experiment.predictions import load_predictions
from recbole_ext.settings import properties
from recbole_ext.training.trainer import Trainer
from tests.helpers import BY_SESSION, QUICK, run, write_events


def compare(models, seeds=1, dataset="shop", **settings):
    return recbole_ext.compare(models, dataset, seeds, **QUICK | settings)


def run_folders():
    return sorted(Path().glob("saved/compare-*/runs/*"))


def test_the_figures_are_those_of_plain_runs(shop):
    write_events("shop", shop.drop(columns="timestamp"))
    table = compare("TSL_MBR,BPR,OwnHistory", 2, refit=True).table
    assert table.seeds.to_dict() == {"TSL_MBR": 2, "BPR": 2, "OwnHistory": 1}
    for model in "TSL_MBR", "BPR":
        results = [run(model, seed=seed, refit=True) for seed in (2020, 2021)]
        for metric in "ndcg@10", "hit@10":
            scores = [result["test"][metric] for result in results]
            expected = np.mean(scores), np.std(scores, ddof=1)
            assert table.loc[model, [metric, f"{metric} sd"]].tolist() == pytest.approx(
                expected, abs=1e-4
            )
        slices = [result["slices"]["visited"] for result in results]
        found = table.at[model, f"hit@10, visited (n = {slices[0]['count']})"]
        assert found == pytest.approx(np.mean([s["hit@10"] for s in slices]), abs=1e-4)

    groups = table.filter(like=" events (")
    sizes = [int(re.search(r"n = (\d+)", name)[1]) for name in groups]
    assert np.average(groups, 1, sizes) == pytest.approx(table["ndcg@10"].to_numpy())


def test_the_better_model_is_marked_so_and_twins_are_not(shop):
    write_events("shop", shop.drop(columns="timestamp"))
    comparison = compare("Random,OwnHistory")
    assert comparison.table["hit@10 verdict"].tolist() == ["worse", "better"]
    assert re.search(r"OwnHistory .*↑", comparison.leaderboard)
    assert r"$\uparrow$" in (comparison.folder / "table.tex").read_text("utf-8")

    Path("twin.yaml").write_text("eval_batch_size: 1000")
    table = compare("OwnHistory,OwnHistory:twin.yaml,Random").table
    assert table["hit@10 verdict"].tolist() == ["unclear", "unclear", "worse"]
    assert table.at["OwnHistory", "hit@10 rival"] == "OwnHistory (twin)"


def test_coverage_and_popularity_bias(shop):
    table = compare(
        "OwnHistory,Random", behaviors=["buy"], metrics=["Hit", "NDCG", "ItemCoverage"]
    ).table
    lists = load_predictions(run_folders()[0] / "predictions.npz")[:, :10]
    assert table.at["OwnHistory", "coverage@10"] == len(np.unique(lists)) / shop.item_id.nunique()
    assert table.at["OwnHistory", "popular share@10"] == 1 > table.at["Random", "popular share@10"]


def test_finished_runs_are_kept_broken_ones_resumed_and_stale_ones_replaced(shop, monkeypatch):
    train_epoch, trained = Trainer._train_epoch, []

    def counted(*args, **options):
        trained.append(1)
        if len(trained) == 6:
            raise KeyboardInterrupt
        return train_epoch(*args, **options)

    monkeypatch.setattr(Trainer, "_train_epoch", counted)
    with pytest.raises(KeyboardInterrupt):
        compare("TSL_MBR", 2, eval_step=0)
    first = compare("TSL_MBR", 2, eval_step=0).table
    assert len(trained) == 7
    pd.testing.assert_frame_equal(
        compare("TSL_MBR", 2, eval_step=0, show_progress=True).table, first
    )
    assert len(trained) == 7

    compare("TSL_MBR", eval_step=0, n_layers=2)
    write_events("shop", shop[1:])
    compare("TSL_MBR", eval_step=0)
    assert (len(trained), len(run_folders())) == (13, 4)


def test_new_tags_give_a_new_run(readers):
    recbole_ext.compare("TagKNN", "readers", 1)
    tags = Path("dataset/readers/readers.item")
    tags.write_text(tags.read_text().replace("genre1", "genre2"))
    recbole_ext.compare("TagKNN", "readers", 1)
    assert len(run_folders()) == 2


def test_a_failed_run_is_reported_and_spares_the_others(shop, capsys):
    Path("wild.yaml").write_text("learning_rate: 1e30")
    command = "compare --models=TSL_MBR:wild.yaml,DIEN,OwnHistory -d shop --seeds=1 --epochs=2"
    assert main([*command.split(), "--behaviors=view,cart,buy"]) == 1
    output = capsys.readouterr()
    assert re.search("error: TSL_MBR, seed 2020: .*NaN", output.err)
    assert "error: DIEN, " in output.err
    assert pd.read_csv("saved/compare-shop/table.csv").model.tolist() == ["OwnHistory"]
    assert "NaN" in Path("saved/compare-shop/report.html").read_text("utf-8").split("<body>")[-1]


def test_models_with_other_test_sets_are_refused_before_any_trains(shop):
    again = shop[shop.behavior == "buy"].assign(timestamp=shop.timestamp + 10**6)
    write_events("shop", pd.concat([shop, again]))
    with pytest.raises(InputError, match="RAGGNN and BPR would be tested on different targets"):
        compare("BPR,RAGGNN")
    assert not run_folders()


def test_sessions_clicks_and_tags_get_one_yardstick(clicks, readers):
    sessions = recbole_ext.compare(
        "STAN,GRU4Rec", "clicks", 1, **BY_SESSION, epochs=1, USER_ID_FIELD="session_id"
    )
    assert sessions.table["mrr@20 rival"].tolist() == ["GRU4Rec", "STAN"]
    labelled = recbole_ext.compare("DIN,BDSN", "readers", 1, epochs=1, show_progress=False)
    assert labelled.table.popularity_auc.nunique() == 1
    alone = recbole_ext.run("BDSN", "readers", epochs=1)["test"]["auc"]
    assert labelled.table.at["BDSN", "auc"] == pytest.approx(alone, abs=1e-4)
    with Path("dataset/readers/readers.item").open("a") as file:
        file.write("unread\tgenre0\n")
    tagged = recbole_ext.compare("BPR,TagKNN", "readers", 1, epochs=1, show_progress=False)
    assert not (sessions.failures or labelled.failures or tagged.failures)


def test_an_ablation_is_tested_against_its_whole_model(shop):
    table = compare("OwnHistory,TSL_MBR", ablations=True, epochs=1).table
    assert len(table) == 9
    assert table["hit@10 rival"].tolist() == ["TSL_MBR", "OwnHistory", *["TSL_MBR"] * 7]
    assert table.at["TSL_MBR-O", "ndcg@10"] == pytest.approx(
        run(epochs=1, fusion="target")["test"]["ndcg@10"], abs=1e-4
    )


@pytest.mark.parametrize("model", properties.names("ablations"))
def test_each_ablation_changes_a_default(model):
    whole, *variants = contenders(model, {"dataset": "ml-100k"}, ablations=True)
    defaults = properties.load("overall") | properties.load(f"model/{model}")
    for variant in variants:
        changed = variant.settings.keys() - whole.settings.keys()
        assert changed
        assert all(variant.settings[key] != defaults[key] for key in changed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": ""}, "Name the models"),
        ({"models": "BPR,TSL_MRB"}, "Did you mean 'TSL_MBR'"),
        ({"n_layer": 2}, "no setting 'n_layer'"),
        ({"seeds": 0}, "seeds can't be 0"),
        ({"eval_args": {"mode": "uni100"}}, "needs eval_args mode: full"),
        ({"protocol": False}, "identical splits"),
        ({"ablations": True, "models": "BPR"}, "None of these"),
        ({"output_dir": "dataset"}, "neither empty nor a comparison"),
        (
            {"metrics": ["ItemCoverage"], "valid_metric": "ItemCoverage@10"},
            "no value for each user",
        ),
    ],
)
def test_wrong_input_is_refused(shop, arguments, message):
    with pytest.raises(InputError, match=message):
        compare(**{"models": "TSL_MBR,BPR"} | arguments)


@pytest.fixture
def report(shop):
    """A page whose data has names that look like markup."""
    name, behavior = "R&D's `shop`", "</script><img src=x onerror=document.write(1)>"
    write_events(name, shop.replace({"view": behavior}))
    settings = {"dataset": name, "behaviors": [behavior, "cart", "buy"]}
    return compare("TSL_MBR,OwnHistory", 2, **settings).folder.resolve() / "report.html"


def test_the_page_escapes_names_and_links_to_nothing(report):
    body = report.read_text("utf-8").rpartition("<body>")[2]
    assert "R&amp;D&#39;s" in body
    assert "&lt;/script&gt;&lt;img" in body
    assert not re.search("<img|<link|<script[^>]* src", body)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_draws_the_page_without_an_error(report):
    options = "headless disable-gpu no-first-run disable-background-networking disable-sync"
    options += " disable-component-update enable-logging=stderr user-data-dir=profile dump-dom"
    options += " no-sandbox" if os.geteuid() == 0 else ""
    command = ["chromium", *(f"--{option}" for option in options.split())]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", report.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    body = shown.stdout.rpartition("<body>")[2]
    assert body.count('class="trace scatter') == 2 + 3  # A point a model, and a curve a run.
    assert "<img" not in body
    assert "CONSOLE" not in shown.stderr
