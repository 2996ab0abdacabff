"""Run folders: what they hold, and how they survive."""

import json
import os
import signal
import time
from pathlib import Path

import pandas as pd
import pytest
import torch
from recbole.quick_start import load_data_and_model

import recbole_ext
from recbole_ext.errors import InputError
from recbole_ext.experiment.folder import RunFolder
from tests.helpers import (
    QUICK,
    ROOT,
    assert_same_run,
    build,
    interrupt,
    run,
    start_python,
    write_events,
)


def test_a_run_writes_one_folder(shop):
    result = run()
    folder = Path(result["run_folder"])
    assert sorted(os.listdir()) == ["dataset", "saved"]
    assert list(Path("saved").iterdir()) == [folder]
    assert {"best.pth", "log.txt", "result.json", "settings.yaml"} < set(os.listdir(folder))
    assert json.loads((folder / "result.json").read_text()) == result
    assert set(result["timing"]) == {"load", "train_epoch", "evaluate", "total"}
    assert 100 < result["peak_rss_mb"] < 10_000

    visited, unvisited = result["slices"]["visited"], result["slices"]["unvisited"]
    hits = sum(part["hit@50"] * part["count"] for part in (visited, unvisited))
    assert hits / (visited["count"] + unvisited["count"]) == pytest.approx(
        result["test"]["hit@50"], abs=1e-3
    )
    assert_same_run(result, recbole_ext.run(config_files=folder / "settings.yaml"))


@pytest.mark.parametrize(
    ("model", "dataset"), [("TSL_MBR", "shop"), ("BPR", "shop"), ("BPR", "plain")]
)
def test_refit_trains_afresh_on_more_for_the_chosen_epochs(shop, model, dataset):
    write_events("plain", shop[["user_id", "item_id"]].drop_duplicates())
    settings = {"epochs": 6, "learning_rate": 0.05} | (
        {"behaviors": None} if dataset == "plain" else {}
    )
    once, refit, served = (run(model, dataset, refit=r, **settings) for r in (False, True, "all"))
    assert once["valid"] == refit["valid"]
    assert once["test"] != refit["test"] == served["test"]

    rows = []
    for name in "best", "refit", "all":
        path = Path(served["run_folder"], f"{name}.pth")
        assert torch.load(path, weights_only=False)["epoch"] + 1 == once["epochs"]
        *_, whole, train, _, test = load_data_and_model(path)
        rows.append(len(train.dataset))
    assert rows[0] < rows[1] <= rows[2] - len(test.dataset)
    assert rows[2] == len(whole)


@pytest.mark.parametrize("after_epochs", [0, 2, 4, 6])
@pytest.mark.parametrize("model", ["TSL_MBR", "SASRec"])
def test_resuming_ends_exactly_as_the_unbroken_run(shop, monkeypatch, model, after_epochs):
    settings = {
        "model": model,
        "MAX_ITEM_LIST_LENGTH": 5,
        "epochs": 4,
        "eval_step": 2,
        "refit": "all",
    }
    interrupt(monkeypatch, after_epochs, **settings)
    unbroken = run(**settings)
    assert_same_run(unbroken, recbole_ext.resume("broken"))


def test_resuming_keeps_the_early_stop(shop, monkeypatch):
    settings = {"epochs": 100, "stopping_step": 3, "learning_rate": 0.05}
    unbroken = run(**settings)
    interrupt(monkeypatch, unbroken["epochs"] + 2, **settings)
    resumed = recbole_ext.resume("broken", **QUICK | settings)
    assert_same_run(unbroken, resumed)
    assert recbole_ext.resume("broken") == resumed


@pytest.mark.skipif(os.name != "posix", reason="uses signals")
@pytest.mark.parametrize("kill", ["SIGINT", "SIGKILL"])
def test_a_killed_process_resumes_from_anywhere(shop, kill, monkeypatch):
    settings = QUICK | {"epochs": 60, "eval_step": 0}
    arguments = [f"--{key}={value}" for key, value in settings.items()]
    process = start_python(
        ROOT / "run.py", "-m", "TSL_MBR", "-d", "shop", "--output_dir=killed", *arguments
    )
    while process.poll() is None and not Path("killed/best.pth").exists():
        time.sleep(0.002)
    process.send_signal(getattr(signal, kill))
    _, errors = process.communicate()
    assert not Path("killed/result.json").exists()
    if kill == "SIGINT":
        assert (process.returncode, "--resume=killed" in errors, "Traceback" in errors) == (
            130,
            True,
            False,
        )

    unbroken = run(**settings, output_dir=Path("unbroken").resolve())
    folder = Path("killed").resolve()
    monkeypatch.chdir("dataset")
    assert_same_run(unbroken, recbole_ext.resume(folder))


@pytest.mark.skipif(os.name != "posix", reason="uses a file size limit")
def test_a_save_that_runs_out_of_room_keeps_the_last_checkpoint(shop, monkeypatch):
    import resource

    settings = {"epochs": 4, "eval_step": 0, "embedding_size": 64}
    interrupt(monkeypatch, 2, **settings)
    saved, limits = Path("broken/best.pth").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match=r"best\.pth"):
            recbole_ext.resume("broken")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("broken/best.pth").read_bytes() == saved
    assert not list(Path("broken").glob("*.partial"))
    assert_same_run(run(**settings), recbole_ext.resume("broken"))


def test_runs_started_together_share_nothing(shop):
    assert len({build(**QUICK).trainer.saved_model_file for _ in range(4)}) == 4
    with (
        RunFolder("busy").created(),
        pytest.raises(InputError, match=r"not an empty folder|Another process"),
    ):
        run(output_dir="busy")
    run(output_dir="done")
    with RunFolder("done").reopened(), pytest.raises(InputError, match="Another process"):
        recbole_ext.resume("done")


def test_a_folder_in_use_is_never_overwritten(shop):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    with pytest.raises(InputError, match="not an empty folder"):
        run(output_dir="mine")
    assert os.listdir("mine") == ["notes.txt"]


def test_a_refused_run_leaves_no_folder(shop):
    with pytest.raises(InputError):
        run(behaviors="view,purchase", output_dir="out")
    assert not Path("out").exists()
    Path("mine").mkdir()
    with pytest.raises(InputError):
        run(behaviors="view,purchase", output_dir="mine")
    assert os.listdir("mine") == []


def test_resuming_refuses_other_settings_and_other_data(shop, monkeypatch):
    interrupt(monkeypatch, 1)
    with pytest.raises(InputError, match="learning_rate can't change"):
        recbole_ext.resume("broken", learning_rate=0.5)
    write_events("shop", shop.assign(timestamp=-shop.timestamp))
    with pytest.raises(InputError, match="changed since"):
        recbole_ext.resume("broken")
    write_events("shop", pd.concat([shop, shop.head(1).assign(item_id="new")]))
    with pytest.raises(InputError, match="item_id values"):
        recbole_ext.resume("broken")


def test_a_checkpoint_refuses_data_with_other_ids(shop):
    plain = shop[["user_id", "item_id"]]
    write_events("plain", plain)
    ours, theirs = run(), run("BPR", "plain", behaviors=None)
    write_events("shop", shop.replace({"item_id": {"i0": "renamed"}}))
    write_events("plain", plain[::-1])
    for result in ours, theirs:
        with pytest.raises(InputError, match="not those that this checkpoint was trained on"):
            load_data_and_model(Path(result["run_folder"], "best.pth"))


def test_newer_and_damaged_files_are_refused(shop):
    folder = Path(run()["run_folder"])
    state = torch.load(folder / "best.pth", weights_only=False)
    state["recbole_ext"]["format"] += 1
    torch.save(state, "newer.pth")
    Path("cut.pth").write_bytes((folder / "best.pth").read_bytes()[:5000])
    (folder / "run.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="format version 2"):
        load_data_and_model("newer.pth")
    with pytest.raises(InputError, match="damaged"):
        load_data_and_model("cut.pth")
    with pytest.raises(InputError, match="format version 2"):
        recbole_ext.resume(folder)
