"""COIR, its walks, TagKNN, and the tags that they read."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import recbole_ext
from recbole_ext.data.published import READERS
from recbole_ext.data.walks import CONFIDENCE, IS_INDIRECT, ITEM_WALKS, WALKS
from recbole_ext.errors import InputError
from tests.helpers import build, load

SMALL = {"embedding_size": 16, "train_batch_size": 128, "show_progress": False}
ITEM_FILE = Path("dataset/readers/readers.item")


def dense(data):
    """Users × items and items × tags."""
    return data.dataset.training_matrices()[-1].toarray(), data.dataset.item_tags().toarray()


def unit_idf(tags):
    weights = tags * np.log((len(tags) + 1) / tags.sum(0))
    return F.normalize(torch.from_numpy(weights).float())


def plain_loss(data, batch):
    """COIR's equations, walk by walk."""
    config, table = data.config, data.model.embedding
    if config["tag_pooling"]:
        tags = dense(data)[1]
        pooled = unit_idf(tags[:, tags.sum(0) > 1]) @ data.model.tag_embedding
        table = table + F.pad(pooled, (0, 0, data.model.n_users, 0))
    total, n_orders = 0, config["max_order"]
    for (start, *others), is_indirect in zip(
        batch[WALKS].tolist(), batch[IS_INDIRECT], strict=True
    ):
        scores = table[others] @ table[start]
        for k in range(n_orders):
            lower = [n for n in range(k + 1, len(others)) if n >= n_orders or is_indirect[n]]
            total = total - F.logsigmoid(scores[k] - scores[lower]).sum() / (k + 1)
    for (start, *others), weights in zip(
        batch[ITEM_WALKS].tolist(), batch[CONFIDENCE], strict=True
    ):
        scores = table[others] @ table[start]
        for k in weights.nonzero().squeeze(1):
            skip_gram = (
                weights[k] * F.logsigmoid(scores[k]) + F.logsigmoid(-scores[n_orders:]).sum()
            )
            total = total - config["alpha"] * skip_gram
    nodes = torch.cat([batch[WALKS], batch[ITEM_WALKS]])
    return (total + config["reg_weight"] * data.model.embedding[nodes].square().sum()) / len(nodes)


@pytest.mark.parametrize(
    "variant",
    [
        {"alpha": 0.5},
        {"alpha": 0},
        {"max_order": 1},
        {"max_order": 3},
        {"TAG_FIELD": None},
        {"tag_pooling": True},
    ],
    ids=str,
)
def test_coir_matches_its_equations(readers, variant):
    data = build("COIR", "readers", **SMALL | variant, reg_weight=0.1)
    for weight in data.model.parameters():
        weight.data *= 30
    batch = next(iter(data.train))
    losses = data.model.loss(batch), plain_loss(data, batch)
    torch.testing.assert_close(*losses)
    weights = list(data.model.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in losses))


@pytest.mark.parametrize("tag_walks", ["uniform", "rarity"])
def test_walks_follow_training_edges_with_the_right_weights(readers, tag_walks):
    data = load("COIR", "readers", n_walks=3, train_batch_size=10**6, tag_walks=tag_walks)
    (batch,), (bought, tags) = data.train, dense(data)
    n_users = len(bought)
    graph = np.block(
        [[np.zeros((n_users, n_users)), bought], [bought.T, np.zeros((len(tags),) * 2)]]
    )
    start, first, second, *negatives = batch[WALKS].numpy().T
    assert Counter(start) == dict.fromkeys(np.flatnonzero(graph.any(1)), 3)
    assert graph[start, first].all()
    assert (graph @ graph)[first, second].all()
    assert not graph[start, negatives].any()
    assert np.array_equal(batch[IS_INDIRECT][:, 1], graph[start, second] == 0)

    walk, together = batch[ITEM_WALKS].numpy().T - n_users, bought.T.astype(int) @ bought
    linked = together + tags.astype(int) @ tags.T
    for k in 1, 2:
        assert linked[walk[k - 1], walk[k]].all()
        expected = (1 + np.log1p(together[walk[0], walk[k]])) / k * (walk[0] != walk[k])
        assert batch[CONFIDENCE][:, k - 1].numpy() == pytest.approx(expected)


@pytest.mark.parametrize(("tag_walks", "share"), [("uniform", 1 / 2), ("rarity", 5 / 6)])
def test_rarity_prefers_the_smaller_tag(readers, tag_walks, share):
    rows = ["a\trare common", "b\trare", *(f"c{n}\tcommon" for n in range(49))]
    ITEM_FILE.write_text("\n".join(["item_id:token\ttags:token_seq", *rows]))
    data = load("COIR", "readers", n_walks=1000, train_batch_size=10**6, tag_walks=tag_walks)
    walks = next(iter(data.train))[ITEM_WALKS] - data.dataset.user_num
    a, b = data.dataset.token2id("item_id", ["a", "b"])
    assert (walks[walks[:, 0] == a, 1] == b).float().mean() == pytest.approx(share / 2, abs=0.04)


def test_a_tag_on_a_hundred_thousand_items_is_no_burden(readers):
    """As pairs of items, it would be 10 billion edges."""
    rows = (f"i{n}\teverything" for n in range(100_000))
    ITEM_FILE.write_text("\n".join(["item_id:token\tkind:token", *rows]))
    data = load("COIR", "readers", n_walks=1)
    assert sum(len(batch[ITEM_WALKS]) for batch in data.train) == 100_000


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("COIR", {"epochs": 10, "learning_rate": 0.02}),
        (
            "COIR",
            {
                "epochs": 10,
                "learning_rate": 0.01,
                "tag_pooling": True,
                "sampled_negatives": 9,
                "alpha": 0,
                "embedding_size": 64,
            },
        ),
        ("TagKNN", {"epochs": 0}),
    ],
)
def test_an_item_that_nobody_has_touched_is_recommended_by_its_tags(readers, model, settings):
    with ITEM_FILE.open("a") as file:
        file.writelines(f"new{n}\tgenre{n}\n" for n in range(3))
    data = build(model, "readers", **SMALL | settings)
    data.trainer.fit(data.train, saved=False)
    users = data.dataset.token2id("user_id", [f"u{n}" for n in range(30)])
    scores = data.model.eval().full_sort_predict({"user_id": torch.from_numpy(users)}).view(30, -1)
    best = scores[:, data.dataset.token2id("item_id", ["new0", "new1", "new2"])].argmax(1)
    assert (best == torch.arange(30) % 3).sum().item() > 25


def test_without_tags_it_says_so_and_uses_co_occurrence(readers):
    ITEM_FILE.unlink()
    result = recbole_ext.run("COIR", "readers", **SMALL, epochs=10, learning_rate=0.02)
    assert "has no tag column" in Path(result["run_folder"], "log.txt").read_text()
    assert result["test"]["hit@10"] > 0.35  # By chance, 0.2.


def test_the_tag_column_is_found_or_asked_for(readers):
    def tags_of_i0(*lines, **settings):
        ITEM_FILE.write_text("\n".join(lines))
        dataset = load("TagKNN", "readers", **settings).dataset
        return dataset.item_tags()[[dataset.token2id("item_id", "i0")]].nnz

    two = "item_id:token\tbrand:token\tkind:token", "i0\ta b\t", "i1\tNA\tc"
    assert (
        tags_of_i0("item_id:token\tbrand:token\twords:token_seq", "i0\tx\ta  B b", "i0\tx\tc") == 3
    )
    assert (tags_of_i0(*two, TAG_FIELD="Brand"), tags_of_i0(*two, TAG_FIELD="kind")) == (1, 0)
    with pytest.raises(InputError, match="brand, kind"):
        tags_of_i0(*two)


@pytest.mark.parametrize("shrinkage", [0, 5])
def test_tag_knn_sums_both_cosines(readers, shrinkage):
    data = build("TagKNN", "readers", tag_weight=0.3, shrinkage=shrinkage)
    bought, tags = dense(data)
    padded = F.pad(torch.from_numpy(bought.T).float(), (0, shrinkage), value=1)
    by_users, by_tags = F.normalize(padded)[:, : len(bought)], unit_idf(tags)
    similar = by_users @ by_users.T + 0.3 * by_tags @ by_tags.T
    scores = data.model.full_sort_predict(data.dataset.get_user_feature())
    torch.testing.assert_close(scores, (torch.from_numpy(bought).float() @ similar).flatten())


def test_citeulikes_lists_are_split_72_8_20():
    users = "".join(f"5 {' '.join(str((user + n) % 9) for n in range(5))}\n" for user in range(20))
    contents = {"users": users, "tags": "2 0 10\n1 0\n"}
    tables = READERS["lists"]([{"holds": k, "content": v.encode()} for k, v in contents.items()])
    parts = [tables[f"{part}.inter"][1:] for part in ("train", "valid", "test")]
    assert list(map(len, parts)) == [72, 8, 20]
    assert {row for part in parts for row in part} == {
        f"{user}\t{(user + n) % 9}" for user in range(20) for n in range(5)
    }
    assert tables["item"][1:] == ["0\t0 1", "10\t0"]
