import copy

import pytest
import torch

from recbole_ext.errors import InputError
from tests.helpers import QUICK, build, run


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("frozen", [{1}, {2}]),
        ("unfrozen", [{1}, {1, 2}]),
        ("joint", [{1, 2}]),
        ("target_only", [{1, 2}]),
    ],
)
def test_each_step_changes_only_its_own_stage(shop, schedule, expected):
    data = build(**QUICK, schedule=schedule, weight_decay=0.1)
    data.trainer.fit(data.train, saved=False)  # Now Adam has moments, which could move any weight.

    def snapshot():
        state = data.trainer.optimizer.state
        named = data.model.named_parameters()
        return copy.deepcopy({name: [weight, *state[weight].values()] for name, weight in named})

    batch = next(iter(data.train))
    for step, stages in zip(data.model.steps(), expected, strict=True):
        before = snapshot()
        data.trainer.take_step(step, batch)
        for name, tensors in snapshot().items():
            changed = not all(map(torch.equal, tensors, before[name]))
            assert changed == ((1 if name == "embedding" else 2) in stages), name


def test_it_learns_from_the_auxiliary_behaviors(shop):
    settings = {"epochs": 40, "eval_step": 10, "learning_rate": 0.01, "embedding_size": 32}
    with_views, alone = (run(behaviors=b, **settings)["test"] for b in ("view,cart,buy", "buy"))
    assert with_views["hit@20"] > max(alone["hit@20"] + 0.1, 2 * 20 / 120)


def test_contradictory_ablations_are_refused(shop):
    with pytest.raises(InputError, match="target_only"):
        run(schedule="target_only", fusion="target")
