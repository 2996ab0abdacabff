"""Estimates a run's peak memory before its model is built. docs/scaling.md has the accuracy."""

from collections import Counter

import torch
from recbole.config import Config

from recbole_ext.data.sizes import Sizes, loading_needs
from recbole_ext.memory import GB, Needs, allowed_bytes, require


def estimate(config: Config, sizes: Sizes) -> Needs:
    """For one of the plugin's models."""
    scores = min(config["eval_batch_size"], sizes.users * sizes.items)
    needs = Counter(loading_needs(sizes.events) | {"eval_batch_size": 4 * scores})
    needs.update(config.model_class.needs(config, sizes))
    return dict(needs)


def check_fits(config: Config, sizes: Sizes) -> None:
    needs, limit = estimate(config, sizes), config["memory_limit"]
    work = f"{config['model']} on {config['dataset']}"
    if config["device"].type != "cuda":
        require(work, needs, allowed_bytes(limit))
        return
    allowed = limit * GB if limit else torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved()
    on_device = {key: needs[key] for key in needs.keys() - loading_needs(0).keys()}
    require(work, on_device, allowed, where="GPU memory")
