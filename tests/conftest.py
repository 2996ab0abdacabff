import gc
import logging
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

import recbole_ext  # noqa: F401 - the plugin loads before anything imports RecBole.
from tests.helpers import click_events, run, shop_events, write_events

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The inputs are tiny, and pytest's workers share the cores.


def pytest_collection_finish():
    gc.freeze()  # Each fit collects garbage, and would go through every imported object.


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty working folder, no arguments, no mirror, and no log handlers left behind."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["pytest"])
    monkeypatch.delenv("RECBOLE_EXT_MIRROR", raising=False)
    monkeypatch.setattr(logging.getLogger(), "handlers", [logging.NullHandler()])
    monkeypatch.setattr("psutil.cpu_percent", lambda interval: 0)  # RecBole sleeps a second in it.


@pytest.fixture
def shop():
    """The events of dataset/shop."""
    events = shop_events()
    write_events("shop", events)
    return events


@pytest.fixture
def clicks():
    """The events of dataset/clicks."""
    events = click_events()
    write_events("clicks", events)
    return events


@pytest.fixture
def readers():
    """The events of dataset/readers: one behavior, and tags and groups that tell the tastes."""
    events = shop_events(n_users=60, n_items=60).drop_duplicates(["user_id", "item_id"])
    events = events.drop(columns="behavior").assign(
        timestamp=events.timestamp + events.index / 4096
    )
    folder = write_events("readers", events).parent
    tags = [f"i{n}\t{f'genre{n % 3} shelf{n % 12} own{n}' if n % 10 else ''}\n" for n in range(60)]
    (folder / "readers.item").write_text("".join(["item_id:token\ttags:token_seq\n", *tags]))
    groups = [f"u{n}\tg{n % 2}\n" for n in range(50)]
    (folder / "readers.user").write_text("".join(["user_id:token\tgroup:token\n", *groups]))
    return events


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The folder of a TSL_MBR that has learned all of the shop's events, and those events."""
    events = shop_events()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("served"))
        write_events("shop", events)
        return SimpleNamespace(folder=Path(run(refit="all")["run_folder"]).resolve(), events=events)
