"""Each graph model, and each of its ablations, against the plain version of its equations."""

import pytest
import torch

from tests.helpers import with_plain_twin
from tests.plain_cascades import PlainCRGCN, PlainMBCGCN
from tests.plain_hierarchies import PlainABDMBR, PlainMBHGCN
from tests.plain_tsl_mbr import PlainTSLMBR

PRETRAINING = {"n_layers": [3]}
VARIANTS = {
    PlainTSLMBR: [
        {"schedule": "unfrozen"},
        {"schedule": "joint"},
        {"schedule": "target_only"},
        {"local_input": "shared"},
        {"fusion": "target"},
        {"local_input": "shared", "fusion": "target"},
        {"local_input": "separate"},
        {"fusion": "narrow"},
        {"behaviors": ["view", "buy"]},
        {"n_layers": 2},
        {"n_layers": 4, "schedule": "unfrozen"},
        {"n_layers": 3, "local_input": "separate"},
    ],
    PlainABDMBR: [
        {"aggregation": "sum"},
        {"aggregation": "adaptive"},
        {"aggregation": "none"},
        {"local_input": "shared"},
        {"n_layers": 1},
        {"n_layers": 4},
    ],
    PlainMBHGCN: [{"local_input": "shared", "n_layers": 3}],
    PlainCRGCN: [{"n_layers": [2]}, {"n_layers": [1, 3, 2]}],
    PlainMBCGCN: [PRETRAINING, {"n_layers": [2]}, {"n_layers": [1, 3, 2]}],
}
each_variant = pytest.mark.parametrize(
    ("twin", "variant"),
    [
        pytest.param(twin, variant, id=f"{twin.__name__}-{variant}")
        for twin, variants in VARIANTS.items()
        for variant in [{}, {"behaviors": ["buy"]}, *variants]
    ],
)


@each_variant
def test_outputs_gradients_and_updates_match_the_equations(shop, twin, variant):
    """A result that is reused after its weights have changed would show from batch to batch."""
    data, plain = with_plain_twin(twin, learner="sgd", learning_rate=0.05, **variant)
    for model in data.model, plain:
        if hasattr(model, "complete_cascade") and variant != PRETRAINING:
            model.complete_cascade()
    torch.testing.assert_close(data.model.vectors(), plain.vectors())
    trainers = data.trainer, type(data.trainer)(data.config, plain)
    for batch in [*data.train, *data.train]:
        for steps in zip(data.model.steps(), plain.steps(), strict=True):
            losses = [t.take_step(step, batch) for t, step in zip(trainers, steps, strict=True)]
            torch.testing.assert_close(*losses)
            gradients = ([weight.grad for weight in step.parameters] for step in steps)
            torch.testing.assert_close(*gradients, atol=2e-5, rtol=1e-4)
    torch.testing.assert_close(data.model.state_dict(), plain.state_dict(), atol=2e-5, rtol=1e-4)
