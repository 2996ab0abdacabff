"""Sessions as samples: from one file, pre-split ones, or RecBole's ready-made prefixes."""

import os
import pickle
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from recbole.data.dataset import SequentialDataset
from recbole.quick_start import run_recbole

import recbole_ext
from recbole_ext.data.published import READERS
from recbole_ext.errors import InputError
from tests.helpers import BY_SESSION, assert_same_weights, load, weights, write_events
from tests.plain_sessions import histories

ONE_EPOCH = BY_SESSION | {"epochs": 1, "embedding_size": 8}
PARTS = "train", "valid", "test"


def samples(loader):
    """Each sample as a tuple of item ids, the target last."""
    batch, ids = loader.dataset[:], loader.dataset.field2id_token["item_id"]
    rows = zip(histories(batch), batch["item_id"].tolist(), strict=True)
    return Counter(tuple(ids[[*clicks.tolist(), target]]) for clicks, target in rows)


def prefixes(sessions, limit=20):
    return Counter(
        tuple(session[max(end - limit, 0) : end + 1])
        for session in sessions
        for end in range(1, len(session))
    )


def in_three(clicks):
    """The 100 sessions' items, 80, 10 and 10 by the time of their last clicks."""
    grouped = clicks.sort_values("timestamp", kind="stable").groupby("session_id")
    sessions = grouped.item_id.agg(list)[grouped.timestamp.max().sort_values().index].tolist()
    return sessions[:80], sessions[80:90], sessions[90:]


@pytest.mark.parametrize("limit", [3, 20])
def test_whole_sessions_are_split_by_time_and_every_prefix_is_a_sample(clicks, limit):
    data = load("RAGGNN", "clicks", **BY_SESSION, MAX_ITEM_LIST_LENGTH=limit)
    for part, sessions in zip(PARTS, in_three(clicks), strict=True):
        assert samples(getattr(data, part)) == prefixes(sessions, limit)
    assert data.test.targets.shape[0] == len(data.test.dataset)
    assert data.test.bought.nnz == 0


def test_order_comes_from_exact_times_with_ties_in_file_order():
    now = 1_800_000_000_000
    clicks = [
        ("c", now + 2),
        ("z", now + 1),
        ("a", now),
        ("b", now + 1),
        ("e", now + 4),
        ("d", now + 3),
    ]
    rows = pd.DataFrame(clicks, columns=["item_id", "timestamp"]).assign(user_id="u")
    write_events("ticks", rows)
    assert samples(load("RAGGNN", "ticks").test) == {tuple("azbcde"): 1}


def test_other_test_sessions_change_nothing_in_training(clicks):
    ends = clicks.groupby("session_id").timestamp.transform("max")
    is_test = ends.rank(method="dense") > 90
    write_events("other", clicks.assign(item_id=clicks.item_id.where(~is_test, "i0")))
    first, second = (
        recbole_ext.run("RAGGNN", n, **ONE_EPOCH, refit=True) for n in ("clicks", "other")
    )
    assert first["valid"] == second["valid"]
    assert first["test"] != second["test"]
    assert_same_weights(*(weights(f"{run['run_folder']}/refit.pth") for run in (first, second)))


def test_srgnns_pickles_become_exactly_their_samples(clicks):
    train, valid, test = in_three(clicks)
    cut = [(s[:end], s[end]) for s in test for end in range(len(s) - 1, 0, -1)]
    contents = {"train": train + valid, "test": tuple(map(list, zip(*cut, strict=True)))}
    files = [{"part": part, "content": pickle.dumps(lists)} for part, lists in contents.items()]
    Path("dataset/published").mkdir()
    for suffix, lines in READERS["sessions"](files).items():
        Path(f"dataset/published/published.{suffix}").write_text("\n".join(lines))

    data = load("RAGGNN", "published")
    assert samples(data.train) == prefixes((train + valid)[:81])
    assert samples(data.valid) == prefixes(valid[1:])
    assert samples(data.test) == Counter((*prefix, target) for prefix, target in cut)


def test_a_published_pickle_can_not_run_code():
    with pytest.raises(InputError, match="getcwd"):
        READERS["sessions"]([{"part": "train", "content": pickle.dumps(os.getcwd)}])


@pytest.mark.parametrize("model", ["SRGNN", "GRU4Rec", "NARM", "STAMP", "SASRec", "CORE"])
def test_recboles_session_models_get_the_same_split(clicks, model):
    theirs = {"protocol": True, "USER_ID_FIELD": "session_id", "BEHAVIOR_FIELD": None}
    result = recbole_ext.run(model, "clicks", **ONE_EPOCH | theirs, MAX_ITEM_LIST_LENGTH=8)
    assert result["data_checksum"] == load("STAN", "clicks", **BY_SESSION).dataset.checksum()
    assert result["slices"]["unvisited"]["count"] == prefixes(in_three(clicks)[2]).total()


def test_recboles_ready_made_prefixes_need_no_settings(clicks):
    Path("dataset/ready").mkdir()
    for part, sessions in zip(PARTS, in_three(clicks), strict=True):
        rows = enumerate(prefixes(sessions).elements())
        lines = [f"{part}{n}\t{' '.join(items[:-1])}\t{items[-1]}\n" for n, items in rows]
        header = "session_id:token\titem_id_list:token_seq\titem_id:token\n"
        Path(f"dataset/ready/ready.{part}.inter").write_text("".join([header, *lines]))
    assert samples(load("RAGGNN", "ready").test) == prefixes(in_three(clicks)[2])

    settings = {"epochs": 2, "embedding_size": 8, "show_progress": False}
    ours = recbole_ext.run("RAGGNN", "ready", **settings)
    assert ours["test"] == run_recbole("RAGGNN", "ready", config_dict=settings)["test_result"]
    with pytest.raises(InputError, match="prefixes"):
        recbole_ext.run("STAN", "ready")


@pytest.mark.parametrize(
    "settings",
    [{"protocol": False}, {"rm_dup_inter": "first"}, {"eval_args": {"split": {"RS": [8, 1, 1]}}}],
    ids=str,
)
def test_settings_that_only_recbole_follows_get_its_dataset(clicks, settings):
    assert type(load("RAGGNN", "clicks", **settings).dataset) is SequentialDataset
    assert recbole_ext.run("RAGGNN", "clicks", **settings, epochs=1)["test"]["hit@20"] > 0


def test_a_converted_log_records_the_split_by_session(clicks):
    clicks.to_csv("log.csv", index=False)
    columns = {"session": "session_id", "item": "item_id", "time": "timestamp"}
    recbole_ext.convert("log.csv", "dataset/converted", **columns, split="sessions")
    for model in "RAGGNN", "GRU4Rec":
        assert samples(load(model, "converted").test) == prefixes(in_three(clicks)[2])
    with pytest.raises(InputError, match="not a sequential model"):
        load("BPR", "converted")


def test_sampled_ranking_of_held_out_sessions_is_refused(clicks):
    with pytest.raises(InputError, match="mode: full"):
        load("RAGGNN", "clicks", eval_args=BY_SESSION["eval_args"] | {"mode": "uni10"})
