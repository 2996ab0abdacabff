"""Runs RecBole's LightGCN on the plugin's sparse product."""

from typing import Any

import torch
from torch import Tensor

from recbole_ext.integration.patching import Function, on_model, wrap


def install() -> None:
    on_model("general", "LightGCN", lambda model: wrap(model, "forward")(_forward))


def _forward(original: Function, model: Any) -> tuple[Tensor, ...]:
    """The same weights are added in the same order, so even the rounding is RecBole's."""
    from recbole.model.general_recommender import LightGCN

    from recbole_ext.ops.sparse import symmetric_product

    matrix = model.norm_adj_matrix
    if type(model) is not LightGCN or not matrix.is_cpu:  # A subclass may have any matrix.
        return original(model)
    if vars(model).get("_product", [None])[0] is not matrix:
        model._product = matrix, symmetric_product(matrix)
    layers = [model.get_ego_embeddings()]
    for _ in range(model.n_layers):
        layers.append(model._product[1](layers[-1]))
    return torch.stack(layers, dim=1).mean(1).split([model.n_users, model.n_items])
