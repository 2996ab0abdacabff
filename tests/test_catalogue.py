"""The route of `--dataset=tmall`, with files of Tmall's form on a local server."""

import hashlib
import json
import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from recbole.config import Config

from recbole_ext import cli
from recbole_ext.errors import InputError
from recbole_ext.settings import properties
from tests.helpers import load, pairs, shop_events, write_events


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        self.server.requested.append(Path(self.path).name)
        content = source.read()
        output.write(content[:10] if self.path.endswith(self.server.cut_off) else content)

    def log_message(self, *args):
        pass


@pytest.fixture
def site(monkeypatch, tmp_path):
    """Serves site/tmall/, and points a copy of the real catalogue entry at it."""
    events = shop_events().replace({"behavior": {"view": "click"}})
    events.loc[(events.behavior == "click") & (events.index % 4 == 0), "behavior"] = "collect"
    turn = (events.behavior == "buy") * (events.index % 4)
    events["part"] = turn.map({0: "train", 1: "valid", 2: "test", 3: "train"})
    events[["user_id", "item_id"]] = events[["user_id", "item_id"]].map(lambda name: name[1:])

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site"))
    server.requested, server.cut_off = [], ()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    entry = properties.load("catalogue/tmall") | {
        "url": f"http://127.0.0.1:{server.server_port}/tmall"
    }
    Path("site/tmall").mkdir(parents=True)
    for name, file in entry["files"].items():
        rows = events[(events.behavior == file["behavior"]) & (events.part == file["part"])]
        content = "".join(rows.user_id + " " + rows.item_id + "\r\n").encode()
        Path("site/tmall", name).write_bytes(content)
        file["git_blob"] = hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest()
    monkeypatch.setattr(
        properties, "ROOT", shutil.copytree(properties.ROOT, tmp_path / "properties")
    )
    (properties.ROOT / "catalogue/tmall.yaml").write_text(yaml.safe_dump(entry, sort_keys=False))

    test = events[events.part == "test"]
    yield SimpleNamespace(
        server=server, entry=entry, test=set(zip(test.user_id, test.item_id, strict=True))
    )
    server.shutdown()
    server.server_close()


def test_the_users_own_command_downloads_once_and_trains(site, capsys):
    command = ["train", "--model=TSL_MBR", "--dataset=tmall", "--epochs=2"]
    assert cli.main([*command, "--output_dir=first"]) == cli.main(command) == 0
    printed = capsys.readouterr()
    assert "- unvisited" in printed.out
    assert "B/s" in printed.err  # The download's progress bar.
    assert site.server.requested == list(site.entry["files"])
    assert json.loads(Path("first/result.json").read_text())["test"]["hit@80"] > 0

    data = load(dataset="tmall")
    assert data.dataset.behaviors == ["click", "collect", "cart", "buy"]
    assert pairs(data.test.dataset) == pairs(load("BPR", "tmall").test.dataset) == site.test


def test_an_interrupted_download_leaves_no_dataset_and_loses_no_finished_file(site):
    site.server.cut_off = "buy.txt"
    with pytest.raises(InputError, match=r"buy\.txt"):
        load(dataset="tmall")
    assert not Path("dataset/tmall").exists()
    assert sorted(os.listdir("dataset/downloads/tmall")) == ["cart.txt", "click.txt", "collect.txt"]

    site.server.requested, site.server.cut_off = [], ()
    assert pairs(load(dataset="tmall").test.dataset) == site.test
    assert site.server.requested == ["buy.txt", "validation.txt", "test.txt"]


def test_an_interrupted_conversion_leaves_no_dataset(site, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("recbole_ext.data.catalogue.write_json", interrupt)
    with pytest.raises(KeyboardInterrupt):
        load(dataset="tmall")
    assert os.listdir("dataset") == ["downloads"]


def test_a_changed_file_is_refused(site):
    Path("site/tmall/cart.txt").write_text("1 1\r\n")
    with pytest.raises(InputError, match=r"checksum.*cart\.txt"):
        load(dataset="tmall")
    assert not Path("dataset/downloads/tmall/cart.txt").exists()


def test_offline_the_error_says_what_to_put_where_and_that_works(site):
    site.server.shutdown()
    site.server.server_close()
    with pytest.raises(InputError) as error:
        load(dataset="tmall")
    place = Path("dataset/downloads/tmall").resolve()
    assert (
        f"Get click.txt from {site.entry['url']}/click.txt and save it as {place / 'click.txt'}"
        in str(error.value)
    )
    shutil.copytree("site/tmall", place, dirs_exist_ok=True)
    assert pairs(load(dataset="tmall").test.dataset) == site.test


def test_a_mirror_replaces_the_download(site, monkeypatch):
    monkeypatch.setenv("RECBOLE_EXT_MIRROR", "site")
    Path("site/tmall/click.txt").rename("click.txt")
    with pytest.raises(InputError, match=r"no site.tmall.click\.txt"):
        load(dataset="tmall")
    Path("click.txt").rename("site/tmall/click.txt")
    assert pairs(load(dataset="tmall").test.dataset) == site.test
    assert site.server.requested == []


def test_a_users_folder_of_that_name_wins_and_gets_no_shipped_settings(site):
    (properties.ROOT / "tuned/TSL_MBR/tmall.yaml").write_text("epochs: 77")
    assert Config("TSL_MBR", "tmall")["epochs"] == 77
    write_events("tmall", shop_events())
    data = load(dataset="tmall", behaviors="view,buy")
    assert data.config["epochs"] != 77
    assert os.listdir("dataset/tmall") == ["tmall.inter"]
    assert site.server.requested == []
