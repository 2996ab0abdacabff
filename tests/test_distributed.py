"""Jobs of two processes under torchrun."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch

import recbole_ext
from tests.helpers import QUICK, ROOT, assert_same_run, can_isolate, offline, weights

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--master_addr=127.0.0.1"]
# Adam would hide a gradient that is wrong by a factor. Odd sizes make the parts unequal.
BY_SGD = QUICK | {"learner": "sgd", "learning_rate": 0.3, "epochs": 2, "eval_batch_size": 700}
BY_SGD |= {"dataset": "shop", "train_batch_size": 13}
RUNS = {
    "frozen": {"model": "TSL_MBR", "reg_weight": 0.1, "refit": True},
    "unfrozen": {"model": "TSL_MBR", "schedule": "unfrozen"},
    "edited": {"model": "ABD_MBR"},
    "pretrained": {"model": "MB_CGCN"},
    "sessions": {"model": "RAGGNN", "dropout_prob": 0, "learning_rate": 0.02},
    "clicks": {"model": "BDSN", "eval_batch_size": 20, "MAX_ITEM_LIST_LENGTH": 3},
    "walks": {"model": "COIR", "train_batch_size": 101},
    "untrained": {"model": "OwnHistory"},
}


def torchrun(*arguments, port):
    return offline(*TORCHRUN, "--nproc_per_node=2", f"--master_port={port}", *arguments)


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())


def test_two_processes_make_the_updates_and_the_scores_of_one(shop):
    runs = {name: BY_SGD | settings for name, settings in RUNS.items()}
    Path("runs.json").write_text(json.dumps(runs | {"stock": BY_SGD | {"model": "BPR"}}))
    job = torchrun(ROOT / "tests/job.py", "run_all", port=29511)
    assert job.returncode == 0, job.stderr
    assert "BPR trains in one process" in job.stdout
    for rank in 0, 1:  # A thread of gloo's that outlives Python can abort the process.
        assert "gloo" not in Path(f"threads-{rank}").read_text()

    for name, settings in runs.items():
        alone, shared = recbole_ext.run(**settings), result(name)
        for path in Path(alone["run_folder"]).glob("*.pth"):
            expected = weights(path)
            torch.testing.assert_close(
                weights(Path(name, path.name)), expected, atol=2e-5, rtol=1e-3
            )
        for part in "valid", "test":
            assert shared[part] == pytest.approx(alone[part], abs=2e-3), name
        assert recbole_ext.Recommender.load(name).model == settings["model"]


def test_a_killed_worker_ends_the_job_and_it_resumes_exactly(shop):
    settings = QUICK | {"model": "ABD_MBR", "dataset": "shop", "message_dropout": 0.3}
    Path("runs.json").write_text(json.dumps({"whole": settings, "broken": settings}))
    assert torchrun(ROOT / "tests/job.py", "run_and_die", port=29512).returncode != 0
    assert not Path("broken/result.json").exists()

    job = torchrun(ROOT / "run.py", "--resume=broken", port=29512)
    assert job.stdout.count("ABD_MBR on shop") == 1, job.stderr
    assert_same_run(result("broken"), result("whole"))


_TWO_HOSTS = """
unshare -n sleep 120 & other=$!
trap 'kill $other $leader' EXIT
until [ "$(readlink /proc/$other/ns/net)" != "$(readlink /proc/self/ns/net)" ]; do sleep 0.1; done
ip link add link0 type veth peer name link1 netns $other || exit 77
ip address add 10.0.0.1/24 dev link0 && ip link set link0 up
there="nsenter -t $other -n"
$there sh -c 'ip address add 10.0.0.2/24 dev link1 && ip link set link1 up && ip link set lo up'
GLOO_SOCKET_IFNAME=link0 "$@" --node_rank=0 $JOB & leader=$!
cd far && GLOO_SOCKET_IFNAME=link1 $there "$@" --node_rank=1 $JOB && wait $leader
"""


def test_two_hosts_need_no_shared_folder(shop, monkeypatch):
    if not can_isolate():
        pytest.skip("needs network namespaces")
    shutil.copytree("dataset", "far/dataset")
    settings = BY_SGD | RUNS["frozen"]
    for folder in ".", "far":
        Path(folder, "run.yaml").write_text(json.dumps(settings | {"output_dir": "job"}))
    monkeypatch.setenv("JOB", "-m recbole_ext train --config_files=run.yaml")
    job = offline("sh", "-c", _TWO_HOSTS, "sh", *TORCHRUN, "--master_addr=10.0.0.1", "--nnodes=2")
    if job.returncode == 77:
        pytest.skip("needs virtual Ethernet devices")
    assert job.returncode == 0, job.stderr
    assert result("job")["test"] == pytest.approx(recbole_ext.run(**settings)["test"], abs=2e-3)
    assert not any(Path("far/job").glob("*"))
