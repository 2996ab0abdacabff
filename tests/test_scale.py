"""What changes with the size of the data: batches, tables, and whether a run may start."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from recbole.quick_start import load_data_and_model, run_recbole

import recbole_ext
from recbole_ext import InputError, Recommender, allocator, cli, memory
from recbole_ext.data.sizes import Sizes, guess_rows
from recbole_ext.models import linear_base
from recbole_ext.models.tag_knn import TagKNN
from recbole_ext.ops import threads
from recbole_ext.serving import bulk
from recbole_ext.training.footprint import check_fits
from tests.helpers import (
    QUICK,
    SHOP,
    assert_same_run,
    build,
    interrupt,
    load,
    python,
    run,
    shop_events,
    write_events,
)


@pytest.fixture
def crowd():
    """dataset/shop, with far more users than items."""
    events = shop_events(n_users=100, n_items=70)
    copies = [events.assign(user_id=events.user_id + f"-{n}") for n in range(30)]
    write_events("shop", pd.concat(copies))


@pytest.mark.parametrize("model", ["TSL_MBR", "MB_CGCN", "COIR"])
def test_a_batch_grows_to_keep_the_steps_few_unless_its_size_is_given(crowd, model):
    assert len(load(model, **SHOP, max_batches=1).train) == 1
    given = load(model, **SHOP, train_batch_size=10).train
    assert len(given) == math.ceil(given.sample_size / 10)
    both = load(model, **SHOP, train_batch_size=10, max_batches=7).train
    assert len(list(both)) == len(both) == 7


def test_by_default_many_users_make_larger_batches_and_few_do_not(crowd):
    assert load(**SHOP).train.step == 1024
    users = pd.DataFrame({"user_id": np.arange(48_000).astype(str), "item_id": "i1"})
    write_events("shop", pd.concat([shop_events(), users.assign(behavior="view", timestamp=0)]))
    assert len(load(**SHOP).train) == 24


def test_a_run_from_before_batches_grew_resumes_with_its_own(shop, monkeypatch):
    interrupt(monkeypatch, after_epochs=2, train_batch_size=1)
    assert "max_batches" not in yaml.safe_load(Path("broken/settings.yaml").read_text())
    assert_same_run(recbole_ext.resume("broken"), run(train_batch_size=1, max_batches=None))


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "TagKNN"},
        {"model": "CascadingRank"},
        {"model": "CascadingRank", "alpha": 0.3, "beta": 0.1},
    ],
    ids=str,
)
def test_a_table_gives_the_scores_of_the_map(crowd, settings):
    model = build(**SHOP | settings).model
    users = torch.arange(200)
    model.expect(2 * model.n_items - 1)
    assert model._table is None
    direct = model.score_users(users)
    model.expect(2 * model.n_items)
    with patch.object(type(model), "apply_map", None):
        torch.testing.assert_close(model.score_users(users), direct, atol=1e-7, rtol=1e-4)


def test_only_ranking_many_users_makes_the_table_and_only_if_it_fits(crowd):
    with patch.object(TagKNN, "columns", autospec=True, side_effect=TagKNN.columns) as columns:
        recommender = Recommender.load(run("TagKNN")["run_folder"])
        assert columns.called
        columns.reset_mock()
        recommender.recommend(recommender.users[:5])
        with patch.object(linear_base, "free_bytes", return_value=1000):
            recommender.recommend(recommender.users)
        assert not columns.called
        recommender.recommend(recommender.users)
        assert columns.called


def test_a_bulk_job_makes_the_table_though_its_chunks_are_small(crowd, monkeypatch):
    folder = run("TagKNN")["run_folder"]
    monkeypatch.setattr(bulk, "_ROWS_AT_ONCE", 1000)
    with patch.object(TagKNN, "columns", autospec=True, side_effect=TagKNN.columns) as columns:
        assert cli.main(["recommend", str(folder), "--all", "--out=top.csv"]) == 0
    assert columns.called


@pytest.mark.parametrize("model", ["TSL_MBR", "ABD_MBR", "COIR", "RAGGNN", "BDSN", "FunnelRank"])
def test_a_model_that_can_not_fit_is_refused_before_it_is_built(shop, model):
    config = load(model, **SHOP, embedding_size=4096).config
    sizes = Sizes(10**6, 10**9, 3, events=10**7, purchases=10**6)
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB .* with embedding_size: lower"):
        check_fits(config, sizes)


def test_every_entry_point_refuses_and_leaves_nothing(crowd):
    settings = QUICK | {"embedding_size": 4096, "memory_limit": 0.7}
    refused = pytest.raises(InputError, match=r"TSL_MBR on shop needs .* 0\.7 GB is available")
    with patch("recbole_ext.models.tsl_mbr.TSL_MBR.__init__", None):
        with refused:
            recbole_ext.run("TSL_MBR", "shop", **settings, output_dir="run")
        assert not Path("run").exists()
        with refused:
            run_recbole("TSL_MBR", "shop", config_dict=settings)
        with refused:
            recbole_ext.tune("TSL_MBR", "shop", 1, **settings)


def test_a_log_that_can_not_fit_is_refused_unread(crowd):
    path = Path("dataset/shop/shop.inter")
    assert guess_rows(path) == pytest.approx(path.read_text().count("\n"), rel=0.05)
    refused = pytest.raises(InputError, match=r"Loading shop needs .* the number of events")
    with patch("recbole_ext.data.dataset.read_events", None), refused:
        run("BPR", memory_limit=0.2)


def test_the_limit_may_change_on_resuming_and_does_not_hold_a_trained_model(shop, monkeypatch):
    interrupt(monkeypatch, after_epochs=2)
    with patch.object(memory, "free_bytes", return_value=-(2**40)):
        with pytest.raises(InputError, match="is available"):
            recbole_ext.resume("broken")
        assert recbole_ext.resume("broken", memory_limit=8)["test"]
        load_data_and_model("broken/best.pth")


def test_a_gpu_is_held_to_its_own_memory(shop):
    config = load(**SHOP).config
    config["device"] = torch.device("cuda")
    with patch.multiple(torch.cuda, mem_get_info=lambda: (2**30, 2**31), memory_reserved=lambda: 0):
        check_fits(config, Sizes(1000, 1000, 3, events=10**10, purchases=1000))
        with pytest.raises(InputError, match=r"of GPU memory, and 1\.0 GB is available"):
            check_fits(config, Sizes(10**6, 1000, 3, events=10**6, purchases=1000))


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "5000\n", "memory.stat": "anon 1000\nfile 3000\n"},
        {"memory/memory.limit_in_bytes": "5000\n", "memory/memory.stat": "total_rss 1000\n"},
    ],
)
def test_a_containers_limit_counts_and_a_jobs_processes_share_it(files, monkeypatch):
    Path("memory").mkdir()
    for name, content in files.items():
        Path(name).write_text(content)
    monkeypatch.setattr(memory, "_CGROUP_ROOT", Path())
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert memory.free_bytes() == 2000
    Path(next(iter(files))).write_text("max\n")
    assert memory.free_bytes() > 2**20


def test_a_run_imports_neither_scikit_learn_nor_recboles_general_models(shop):
    script = f"""
import sys, recbole_ext
recbole_ext.run("TSL_MBR", "shop", **{QUICK})
print([name for name in ("sklearn", "recbole.model.general_recommender") if name in sys.modules])
from recbole.evaluator.metrics import sk_auc
print(sk_auc([0, 1], [0, 1]))
"""
    assert python("-c", script).split() == ["[]", "0.5"]


def test_threads_share_funnel_ranks_work_and_change_nothing(crowd):
    def work(n_threads):
        with (
            patch.object(torch, "get_num_threads", return_value=n_threads),
            patch.object(threads, "_FEWEST_ROWS", 5),
            patch.object(threads, "ThreadPoolExecutor", wraps=ThreadPoolExecutor) as pools,
        ):
            model = build("FunnelRank", **SHOP, n_queries=300).model.eval()
            found = model.score_users(torch.arange(1, 300)), model.lessons.features
        assert pools.called == (n_threads > 1)
        return found

    torch.testing.assert_close(work(3), work(1), atol=5e-3, rtol=5e-3)


def test_memory_is_kept_only_while_a_block_asks_and_none_objects(monkeypatch):
    settings = {}
    libc = Mock(mallopt=settings.__setitem__)
    monkeypatch.setattr(allocator, "_glibc", lambda: libc)

    def keeps():
        return settings[allocator._M_MMAP_MAX] == 0

    with allocator.reusing_memory():
        with allocator.reusing_memory(), suppress(KeyError), allocator.returning_memory():
            assert not keeps()
            raise KeyError
        assert keeps()
    assert not keeps()
    assert libc.malloc_trim.call_count == 2


def test_run_recbole_does_not_sleep(shop):
    with patch("time.sleep", side_effect=AssertionError):
        assert run_recbole("OwnHistory", "shop", config_dict=QUICK)["test_result"]
