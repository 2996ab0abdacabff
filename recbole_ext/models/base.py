"""What the trainer asks of a model, and the ways in which models score."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from torch import Tensor, nn


@dataclass(frozen=True)
class Step:
    """One optimizer step on a batch: a loss, and the only parameters that it may change."""

    loss: Callable[[Interaction], Tensor]
    parameters: list[nn.Parameter]


@dataclass(frozen=True)
class Phase:
    """A whole training, with a fresh optimizer and an epoch of its own chosen on validation."""

    prefix: str = ""
    """Where `epochs` or `learning_rate` is set with this prefix, that is the phase's own."""
    prepare: Callable[[], None] = lambda: None
    """Called before a later phase, when the model has the best weights of the one before."""


class Stepwise:
    """A model that trains in phases, and learns from each batch by a sequence of steps."""

    def phases(self) -> list[Phase]:
        return [Phase()]

    def report(self) -> dict[str, Any]:
        """What a run's result should say about the trained model, besides its scores."""
        return {}

    def steps(self) -> list[Step]:
        raise NotImplementedError

    def calculate_loss(self, interaction: Interaction) -> tuple[Tensor, ...]:
        """Every step's loss. RecBole's plain trainer would add them up and take one step."""
        return tuple(step.loss(interaction) for step in self.steps())


class EmbeddingRecommender(Stepwise, GeneralRecommender):
    """A model whose score is the inner product of a user's vector and an item's."""

    input_type = InputType.PAIRWISE

    def __init__(self, config: Config, dataset: Dataset) -> None:
        super().__init__(config, dataset)
        self.cache: dict[str, Any] = {}
        """Results that hold until the weights are replaced or the model changes mode."""
        self.register_load_state_dict_post_hook(_clear_cache)

    def vectors(self) -> tuple[Tensor, Tensor]:
        """All users' vectors and all items', as [n_users, width] and [n_items, width]."""
        raise NotImplementedError

    def predict(self, interaction: Interaction) -> Tensor:
        users, items = self._current_vectors()
        return (users[interaction[self.USER_ID]] * items[interaction[self.ITEM_ID]]).sum(-1)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        users, items = self._current_vectors()
        return (users[interaction[self.USER_ID]] @ items.T).view(-1)

    def _current_vectors(self) -> tuple[Tensor, Tensor]:
        if self.training:
            return self.vectors()
        if "vectors" not in self.cache:
            with torch.no_grad():
                self.cache["vectors"] = self.vectors()
        return self.cache["vectors"]

    def train(self, mode: bool = True) -> "EmbeddingRecommender":
        if mode or self.training:
            self.cache.clear()
        return super().train(mode)

    def _apply(self, *args: Any, **options: Any) -> "EmbeddingRecommender":
        self.cache.clear()  # The weights are moving to another device or type.
        return super()._apply(*args, **options)

    def __getstate__(self) -> dict[str, Any]:
        """Copies start without the cache: a tensor with a history can't be deep-copied."""
        return super().__getstate__() | {"cache": {}}


def _clear_cache(model: EmbeddingRecommender, _keys: Any) -> None:
    model.cache.clear()


class Untrained(Stepwise):
    """A model with nothing to train."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.nothing = nn.Parameter(torch.zeros(0))  # RecBole's trainer insists on an optimizer.

    def steps(self) -> list[Step]:
        return []


class HistoryRecommender(Untrained, GeneralRecommender):
    """A model that scores from a user's rows of the training data."""

    input_type = InputType.PAIRWISE

    def scores(self, users: Tensor) -> Tensor:
        """The score of every item, as [users, items]."""
        raise NotImplementedError

    def predict(self, interaction: Interaction) -> Tensor:
        users, places = interaction[self.USER_ID].unique(return_inverse=True)
        return self.scores(users)[places, interaction[self.ITEM_ID]]

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        return self.scores(interaction[self.USER_ID]).reshape(-1)

    @staticmethod
    def dense_rows(matrix: sp.csr_array, users: Tensor) -> Tensor:
        rows = matrix[users.cpu().numpy()].astype(np.float32).toarray()
        return torch.from_numpy(rows).to(users.device)
