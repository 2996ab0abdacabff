import pytest
import recbole.trainer
import torch
from recbole.data.dataloader import FullSortEvalDataLoader
from recbole.sampler import Sampler

from recbole_ext.errors import DivergedError
from tests.helpers import QUICK, build, pairs, write_events

METRICS = ["Hit", "NDCG", "MRR", "MAP", "Recall", "Precision", "ItemCoverage", "GiniIndex"]


@pytest.fixture
def several_targets(shop):
    """Pre-split files in which a user may have several test purchases."""
    events = shop.drop(columns="timestamp")
    turn = (events.behavior == "buy") * (events.index % 3)
    for number, part in enumerate(["train", "valid", "test"]):
        write_events("parts", events[turn == number], part)
    return build(dataset="parts", **QUICK, metrics=METRICS, topk=[1, 10, 30], eval_batch_size=1000)


def test_scores_equal_those_of_recboles_own_loader_and_trainer(several_targets):
    data = several_targets
    data.trainer.fit(data.train, data.valid)
    parts = [data.train.dataset, data.valid.dataset, data.test.dataset]
    sampler = Sampler(["train", "valid", "test"], parts)
    stock = recbole.trainer.Trainer(data.config, data.model)
    stock.eval_collector.data_collect(data.train)
    for phase, loader in ("valid", data.valid), ("test", data.test):
        ours = data.trainer.evaluate(loader)
        stock_loader = FullSortEvalDataLoader(data.config, loader.dataset, sampler.set_phase(phase))
        theirs = stock.evaluate(stock_loader, load_best_model=False)
        assert ours["hit@30"] > 0
        assert ours == pytest.approx(
            {name: float(value) for name, value in theirs.items()}, abs=1e-4
        )


def test_a_slice_scores_each_user_on_their_targets_in_it(shop, several_targets):
    data = several_targets
    data.trainer.fit(data.train, data.valid)
    data.trainer.evaluate(data.test)
    ranking, tokens = data.trainer.ranking, data.dataset.id2token
    lists = dict(
        zip(tokens("user_id", data.test.users), tokens("item_id", ranking.items), strict=True)
    )
    others = shop[shop.behavior != "buy"]
    visits, targets = (
        set(zip(others.user_id, others.item_id, strict=True)),
        pairs(data.test.dataset),
    )

    for name, part in ("visited", targets & visits), ("unvisited", targets - visits):
        hitting = {user for user, item in part if item in lists[user]}
        scores = ranking.slices()[name]
        assert scores["count"] == len(part) > 0
        assert scores["hit@30"] == round(len(hitting) / len({user for user, _ in part}), 4)


def test_equal_scores_do_not_favour_the_target(shop):
    data = build(**QUICK)
    data.model.full_sort_predict = lambda users: torch.zeros(len(users) * data.dataset.item_num)
    assert data.trainer.evaluate(data.test, load_best_model=False)["hit@10"] < 0.25


def test_nan_scores_are_an_error_and_not_a_perfect_result(shop):
    data = build(**QUICK)
    data.model.embedding.data.fill_(torch.nan)
    with pytest.raises(DivergedError):
        data.trainer.evaluate(data.test, load_best_model=False)


def test_sampled_ranking_and_gauc_fall_to_recbole(shop):
    for settings in {"eval_args": {"mode": "uni20"}}, {"metrics": ["NDCG", "GAUC"]}:
        data = build(**QUICK, **settings)
        assert data.trainer.evaluate(data.test, load_best_model=False)["ndcg@80"] > 0
        assert data.trainer.ranking is None
