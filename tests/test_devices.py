"""Every model on another device: on a GPU if there is one, and always on a stand-in for it."""

from unittest.mock import patch

import pandas as pd
import pytest
import torch
from recbole.config import Config

import recbole_ext
from recbole_ext import InputError, Recommender
from recbole_ext.settings.table import MODELS
from recbole_ext.training.trainer import Trainer
from tests.devices import Returns, pretend_gpu
from tests.helpers import QUICK, python

READERS = {"dataset": "readers", "behaviors": None}
RUNS = [
    *({"model": name} for name in MODELS),
    {"model": "TSL_MBR", "schedule": "joint", "n_layers": 2},
    {"model": "RAGGNN", "sampled_negatives": 20, "similarity": "cosine", "click_residual": True},
    {"model": "RAGGNN", "rnn_attention_layers": 2, "gnn_attention_layers": 2},
    {"model": "BDSN", **READERS},
    {"model": "COIR", **READERS, "tag_pooling": True, "sampled_negatives": 20},
]


def check_on(device):
    """A run there copies nothing back inside a step, and scores and serves as one on the CPU."""
    take_step, returns, steps = Trainer.take_step, Returns(), []

    def watched(trainer, step, batch):
        with returns:
            loss = take_step(trainer, step, batch)
        steps.append(loss.device.type)
        return loss

    for settings in RUNS:
        settings = (
            QUICK
            | {"dataset": "shop", "epochs": 1, "train_batch_size": 256, "use_gpu": True}
            | settings
        )
        if settings["model"] == "RAGGNN":
            settings["dropout_prob"] = 0  # A GPU draws other masks.
        expected = recbole_ext.run(**settings | {"use_gpu": False})
        with patch.object(Trainer, "take_step", watched):
            found = recbole_ext.run(**settings)
        assert not returns.found, (settings, returns.found)
        assert found["test"] == pytest.approx(expected["test"], abs=0.05), settings

        here, there = (Recommender.load(found["run_folder"], place) for place in ("cpu", device))
        for ask in [
            lambda r: r.recommend(["u1", "u2", "nobody"], deny="i3").score,
            lambda r: r.recommend(history=events(r)).score,
            lambda r: r.score("u1", ["i5", "i7"]).score,
            lambda r: r.explain("u1", "i5").effect if r.model == "FunnelRank" else pd.Series(),
            lambda r: r.similar_items("i5").score if r.model in ("COIR", "BDSN") else pd.Series(),
        ]:
            pd.testing.assert_series_equal(ask(there), ask(here), atol=1e-4)
    assert set(steps) == {torch.device(device).type}


def events(recommender):
    return [("i1", recommender.behaviors[0], 10), ("i4", recommender.behaviors[-1], 50)]


def check_on_stand_in():
    device, init_device = pretend_gpu(), Config._init_device

    def choose(config):
        init_device(config)
        config["device"] = device if config["use_gpu"] else config["device"]

    Config._init_device = choose
    with Returns() as returns:
        torch.ones(2).to(device).nonzero().sum().item()
    assert len(returns.found) == 2, "The record misses copies."
    check_on(device)


def test_every_model_trains_and_serves_on_a_stand_in_for_a_gpu(shop, readers):
    python("-c", "from tests.test_devices import check_on_stand_in as check; check()")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_every_model_trains_and_serves_on_a_gpu(shop, readers):
    check_on("cuda")


@pytest.mark.parametrize("device", ["cuda:99", "abacus"])
def test_a_device_that_is_not_there_is_refused(served, device):
    with pytest.raises(InputError, match=f"Can't score on the device '{device}'"):
        Recommender.load(served.folder, device)
