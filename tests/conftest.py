import gc
import logging
import sys

import pytest
from hypothesis import settings

import recbole_ext  # noqa: F401 - the plugin loads before anything imports RecBole.
from tests.helpers import click_events, shop_events, write_events

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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
