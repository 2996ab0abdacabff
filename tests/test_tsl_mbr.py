import copy

import pytest
import torch

from recbole_ext.errors import InputError
from tests.helpers import QUICK, build, run
from tests.plain_tsl_mbr import PlainTSLMBR

VARIANTS = {
    "paper": {},
    "-1": {"schedule": "unfrozen"},
    "-2": {"schedule": "joint"},
    "-3": {"schedule": "target_only"},
    "-G": {"local_input": "shared"},
    "-O": {"fusion": "target"},
    "-M": {"local_input": "shared", "fusion": "target"},
    "-sep": {"local_input": "separate"},
    "narrow": {"fusion": "narrow"},
    "two behaviors": {"behaviors": ["view", "buy"]},
    "target alone": {"behaviors": ["buy"]},
    "2 layers": {"n_layers": 2},
    "4 layers, -1": {"n_layers": 4, "schedule": "unfrozen"},
    "3 layers, -sep": {"n_layers": 3, "local_input": "separate"},
}
each_variant = pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)


def with_plain_twin(**settings):
    data = build(**QUICK | {"reg_weight": 0.1} | settings)
    for weight in data.model.parameters():  # Biases start at zero, which would hide them.
        weight.data += 0.1 * torch.randn_like(weight)
    plain = PlainTSLMBR(data.config, data.train.dataset)
    plain.load_state_dict(data.model.state_dict())
    return data, plain


@each_variant
def test_outputs_and_gradients_match_the_equations(shop, variant):
    data, plain = with_plain_twin(**variant)
    torch.testing.assert_close(data.model.vectors(), plain.vectors())
    for batch in data.train:
        for steps in zip(data.model.steps(), plain.steps(), strict=True):
            losses = [step.loss(batch) for step in steps]
            torch.testing.assert_close(*losses)
            gradients = map(torch.autograd.grad, losses, (step.parameters for step in steps))
            torch.testing.assert_close(*gradients, atol=2e-5, rtol=1e-4)


@each_variant
def test_training_follows_the_equations_from_batch_to_batch(shop, variant):
    """A result reused after its weights have changed would show here."""
    data, plain = with_plain_twin(learner="sgd", learning_rate=0.05, **variant)
    plain_trainer = type(data.trainer)(data.config, plain)
    for batch in [*data.train, *data.train]:
        for trainer in data.trainer, plain_trainer:
            for step in trainer.model.steps():
                trainer.take_step(step, batch)
    torch.testing.assert_close(data.model.state_dict(), plain.state_dict(), atol=2e-5, rtol=1e-4)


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
