"""Small inputs, and short ways to get from them to RecBole's objects."""

import os
import shutil
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer, init_seed

import recbole_ext
from recbole_ext.settings.table import MODELS
from recbole_ext.training.trainer import Trainer

ROOT = Path(__file__).parents[1]
TYPES = {"user_id": "token", "item_id": "token", "behavior": "token", "timestamp": "float"}
SHOP = {"behaviors": ["view", "cart", "buy"], "show_progress": False, "use_gpu": False}
QUICK = SHOP | {"epochs": 3, "eval_step": 1, "embedding_size": 8, "train_batch_size": 16}
BY_SESSION = {
    "eval_args": {"split": {"sessions": [0.8, 0.1, 0.1]}},
    "train_batch_size": 32,
    "show_progress": False,
    "use_gpu": False,
}
LABELED = {"protocol": True, "eval_args": {"mode": "labeled"}, "show_progress": False}


def shop_events(seed=0, n_users=40, n_items=120):
    """A funnel at today's Unix times, where users favour a third of the items."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(n_users):
        taste = np.where(np.arange(n_items) % 3 == user % 3, 10.0, 1.0)
        for item in rng.choice(n_items, rng.integers(6, 25), replace=False, p=taste / taste.sum()):
            time = 1_800_000_000 + int(rng.integers(1000))
            for behavior, chance in ("view", 0.85), ("cart", 0.3), ("buy", 0.4):
                if rng.random() < chance:
                    time += int(rng.integers(300))
                    rows.append((f"u{user}", f"i{item}", behavior, time))
    return pd.DataFrame(rows, columns=list(TYPES))


def click_events(seed=0, n_sessions=100, n_items=30):
    """Shuffled rows of sessions with repeats, in which an item mostly leads to the next."""
    rng = np.random.default_rng(seed)
    rows = []
    for session in range(n_sessions):
        steps = rng.choice([1, 0, -2, 7], rng.integers(2, 9), p=[0.75, 0.1, 0.1, 0.05])
        items = (rng.integers(n_items) + steps.cumsum()) % n_items
        start = 1_800_000_000 + session * 37 % n_sessions * 3 + session / 1000
        rows += [(f"s{session}", f"i{item}", start + n) for n, item in enumerate(items)]
    events = pd.DataFrame(rows, columns=["session_id", "item_id", "timestamp"])
    return events.sample(frac=1, random_state=seed)


def write_events(name, events, part=None):
    if not isinstance(events, pd.DataFrame):
        events = pd.DataFrame(events, columns=list(TYPES)[: len(events[0])])
    path = Path("dataset", name, ".".join(filter(None, [name, part, "inter"])))
    path.parent.mkdir(parents=True, exist_ok=True)
    events.to_csv(
        path,
        sep="\t",
        index=False,
        header=[f"{c}:{'token' if c == 'session_id' else TYPES.get(c, 'float')}" for c in events],
    )
    return path


def load(model="TSL_MBR", dataset="shop", **settings):
    config = Config(model, dataset, config_dict={"use_gpu": False} | settings)
    init_seed(config["seed"], True)
    whole = create_dataset(config)
    train, valid, test = data_preparation(config, whole)
    return SimpleNamespace(config=config, dataset=whole, train=train, valid=valid, test=test)


def build(model="TSL_MBR", dataset="shop", **settings):
    """What `load` gives, with a model and its trainer."""
    parts = load(model, dataset, **settings)
    init_seed(parts.config["seed"], True)
    parts.model = get_model(model)(parts.config, parts.train.dataset)
    parts.trainer = get_trainer(parts.config["MODEL_TYPE"], model)(parts.config, parts.model)
    return parts


def with_plain_twin(twin, dataset="shop", **settings):
    """What `build` gives for the model that `twin` derives from, and a `twin` with its weights."""
    name = next(base.__name__ for base in twin.__mro__ if base.__name__ in MODELS)
    quick = QUICK if dataset == "shop" else {"embedding_size": 8}
    data = build(name, dataset, **quick | {"reg_weight": 0.1} | settings)
    for weight in data.model.parameters():  # Biases start at zero, which would hide them.
        weight.data += 0.1 * torch.randn_like(weight)
    plain = twin(data.config, data.train.dataset)
    plain.load_state_dict(data.model.state_dict())
    return data, plain


def run(model="TSL_MBR", dataset="shop", **settings):
    return recbole_ext.run(model, dataset, **QUICK | settings)


def pairs(dataset):
    """A dataset's rows as a set of (user id, item id)."""
    ids = (dataset.id2token(f, dataset.inter_feat[f].numpy()) for f in ("user_id", "item_id"))
    return set(zip(*ids, strict=True))


def weights(path):
    return torch.load(path, weights_only=False)["state_dict"]


def assert_same_weights(first, second):
    torch.testing.assert_close(dict(first), dict(second), rtol=0, atol=0)


def assert_same_run(first, second):
    for key in first.keys() - {"timing", "peak_rss_mb", "run_folder"}:
        assert first[key] == second[key], key
    for path in Path(first["run_folder"]).glob("*.pth"):
        assert_same_weights(weights(path), weights(Path(second["run_folder"], path.name)))


def interrupt(monkeypatch, after_epochs, **settings):
    """Start a run in ./broken, and press Ctrl-C once it has trained that many epochs in all."""
    train_epoch, epochs = Trainer._train_epoch, iter(range(after_epochs))

    def counted(*args, **options):
        if next(epochs, None) is None:
            raise KeyboardInterrupt
        return train_epoch(*args, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_train_epoch", counted)
        run(output_dir="broken", **settings)


def _environment():
    return os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}


_OFFLINE = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@cache
def can_isolate():
    return bool(shutil.which("unshare")) and not subprocess.run([*_OFFLINE, "true"]).returncode


def offline(*command):
    """Run a command with only a loopback of its own, where the system allows that."""
    command = [*(_OFFLINE if can_isolate() else []), *map(str, command)]
    return subprocess.run(command, env=_environment(), text=True, capture_output=True, timeout=300)


def start_python(*arguments):
    # In a background job Ctrl-C is ignored, and children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=_environment(), text=True, **pipes
    )


def python(*arguments):
    """What a fresh process prints. It must succeed."""
    process = start_python(*arguments)
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output
