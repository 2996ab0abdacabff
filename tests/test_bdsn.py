import pytest
import torch
import torch.nn.functional as F

from recbole_ext.data.click_loaders import SEEN, WINDOW
from recbole_ext.data.clicks import GAPS
from recbole_ext.models.bdsn import BDGRU
from recbole_ext.ops.sessions import Sessions
from tests.helpers import build, write_events

SMALL = {"embedding_size": 4, "hidden_size": 6, "shared_size": 5, "MAX_ITEM_LIST_LENGTH": 5}


def embed(module, features, index):
    """Each feature's mean embedding, side by side."""
    columns = (column[index].view(-1) for column in features)
    pairs = zip(module.fields, columns, strict=True)
    return torch.cat([f.table[c[c > 0]].sum(0) / max((c > 0).sum(), 1) for f, c in pairs])


def plain_logit(data, user, clicks, gaps, candidate):
    """BDSN's equations for one sample."""
    model, config = data.model, data.config
    items = list(data.dataset.item_feat.interaction.values())
    h = torch.zeros(config["hidden_size"])
    for step, (item, gap) in enumerate(zip(clicks, gaps, strict=True)):
        pause = gap * (step > 0) * config["use_gaps"] / config["time_scale"]
        a = torch.exp(-F.softplus(model.gru.decay) * torch.log(1 + pause))
        h = (1 - a) * h + a * model.gru.cell(embed(model.items, items, item), h)
    profile = embed(model.users, [data.dataset.user_feat["group"]], user)
    u = model.shared[0](model.user_layer(torch.cat([h, profile])).relu())
    item_side = model.shared[0 if config["share_layer"] else 1]
    v = item_side(model.item_layer(embed(model.items, items, candidate)).relu())
    return u @ v if config["head"] == "dot" else model.mlp(torch.cat([u, v, u * v]))[0]


@pytest.mark.parametrize(
    "variant", [{}, {"use_gaps": False}, {"share_layer": False}, {"head": "dot"}], ids=str
)
def test_one_pass_over_windows_matches_the_equations_sample_by_sample(readers, variant):
    data = build("BDSN", "readers", **SMALL | variant, time_scale=20, train_batch_size=40)
    batch = next(iter(data.train))
    columns = (batch[key] for key in ("user_id", WINDOW, SEEN, "item_id"))
    logits = [
        plain_logit(data, user, batch["item_id_list"][row, :seen], batch[GAPS][row, :seen], item)
        for user, row, seen, item in zip(*columns, strict=True)
    ]
    losses = (
        data.model.loss(batch),
        F.binary_cross_entropy(torch.stack(logits).sigmoid(), batch["label"]),
    )
    torch.testing.assert_close(*losses)
    weights = list(data.model.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in losses))

    rows = data.test.dataset[:6]
    columns = (rows[key] for key in ("user_id", "item_id_list", GAPS, "item_length", "item_id"))
    logits = [plain_logit(data, u, c[:n], g[:n], i) for u, c, g, n, i in zip(*columns, strict=True)]
    torch.testing.assert_close(data.model.predict(rows), torch.stack(logits).sigmoid())


def test_an_epoch_has_each_sample_once_after_the_clicks_just_before_it(readers):
    data = build("BDSN", "readers", **SMALL, train_batch_size=40)
    rows = data.train.dataset[:]
    columns = (rows[key].tolist() for key in ("user_id", "item_id", "item_id_list", "item_length"))
    pasts = {(user, item): clicks[:n] for user, item, clicks, n in zip(*columns, strict=True)}
    for batch in data.train:
        for n in batch["label"].nonzero().squeeze(1):
            past = pasts.pop((batch["user_id"][n].item(), batch["item_id"][n].item()))
            window = batch["item_id_list"][batch[WINDOW][n], : batch[SEEN][n]].tolist()
            assert window == past[-len(window) :]
    assert not pasts


def test_a_longer_gap_keeps_more_of_the_old_state():
    gru, clicks = BDGRU(3, 4, time_scale=5), torch.randn(2, 3)
    sessions = Sessions(torch.tensor([[1, 2]]), torch.tensor([2]), 2)
    states = [gru(clicks, torch.tensor([0.0, gap]), sessions) for gap in (0, 5, 60, 86400)]
    moves = torch.stack([(new - old).abs() for old, new in states])
    assert (moves.diff(dim=0) < 0).all()


def test_neither_the_targets_time_nor_the_unit_of_time_affects_a_score(readers):
    is_last = readers.timestamp == readers.groupby("user_id").timestamp.transform("max")
    results = []
    for times in readers.timestamp, readers.timestamp + 86400 * is_last, readers.timestamp * 1024:
        write_events("readers", readers.assign(timestamp=times))
        data = build("BDSN", "readers", **SMALL)
        results.append(data.model.predict(data.test.dataset[:]))
    assert torch.equal(results[0], results[1])
    assert torch.equal(results[0], results[2])


def test_it_learns_tastes_that_popularity_can_not_show(readers):
    data = build("BDSN", "readers", epochs=8, train_batch_size=128, learning_rate=0.01)
    data.trainer.fit(data.train, data.valid)
    scores = data.trainer.evaluate(data.test)
    assert scores["auc"] > 0.7 > scores["popularity_auc"]
