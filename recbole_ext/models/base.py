"""What the trainer asks of a model, and the ways in which models score."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import AbstractRecommender, GeneralRecommender
from recbole.utils import InputType
from torch import Tensor, nn
from typing_extensions import Self

from recbole_ext.data.histories import Histories
from recbole_ext.data.known import KnownEvents
from recbole_ext.data.sizes import Sizes
from recbole_ext.memory import Needs
from recbole_ext.ops.dense import all_products

T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    """One optimizer step on a batch: a loss, and the only parameters that it may change.

    The batch comes on the host. The loss works out its indices there and sends them to the
    weights' device, so that nothing has to come back.
    """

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

    reads_repeats = False
    """Whether it reads the visits that the split merged, which its saved model must then keep."""

    @classmethod
    def needs(cls, config: Config, sizes: Sizes) -> Needs:
        """The peak bytes of a run beyond its data, on the low side, by the setting to lower."""
        return {}

    def phases(self) -> list[Phase]:
        return [Phase()]

    def report(self) -> dict[str, Any]:
        """What a run's result should say about the trained model, besides its scores."""
        return {}

    def expect(self, n_users: int) -> None:
        """Told before that many users are ranked, in case some preparation pays."""

    def servable_tensors(self) -> dict[str, dict[str, Tensor]]:
        """What is slow to make, by group and name. `KnownEvents.saved` gives it back in serving."""
        return {}

    def regroup(self, batches: Iterable[Interaction]) -> Iterable[Interaction]:
        """An epoch's batches as the steps want them."""
        return batches

    def steps(self) -> list[Step]:
        raise NotImplementedError

    def calculate_loss(self, interaction: Interaction) -> tuple[Tensor, ...]:
        """Every step's loss. RecBole's plain trainer would add them up and take one step."""
        return tuple(step.loss(interaction) for step in self.steps())


class Caching(AbstractRecommender):
    """Keeps results until the weights are replaced or the model changes mode."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.cache: dict[str, Any] = {}
        self.register_load_state_dict_post_hook(_clear_cache)

    def cached(self, name: str, compute: Callable[[], T]) -> T:
        """In evaluation mode, `compute` is called once."""
        if self.training:
            return compute()
        if name not in self.cache:
            with torch.no_grad():
                self.cache[name] = compute()
        return self.cache[name]

    def train(self, mode: bool = True) -> Self:
        if mode or self.training:
            self.cache.clear()
        return super().train(mode)

    def _apply(self, *args: Any, **options: Any) -> Self:
        self.cache.clear()  # The weights are moving to another device or type.
        return super()._apply(*args, **options)

    def __getstate__(self) -> dict[str, Any]:
        """Copies start without the cache: a tensor with a history can't be deep-copied."""
        return super().__getstate__() | {"cache": {}}


def _clear_cache(model: Caching, _keys: Any) -> None:
    model.cache.clear()


class EmbeddingRecommender(Stepwise, GeneralRecommender, Caching):
    """A model whose score is the inner product of a user's vector and an item's."""

    input_type = InputType.PAIRWISE

    def vectors(self) -> tuple[Tensor, Tensor]:
        """All users' vectors and all items', as [n_users, width] and [n_items, width]."""
        raise NotImplementedError

    def current_vectors(self) -> tuple[Tensor, Tensor]:
        return self.cached("vectors", self.vectors)

    def fold_in(self, histories: list[sp.csr_array]) -> Tensor:
        """Vectors for new users, from their events in each behavior as [users, items]."""
        raise NotImplementedError

    def predict(self, interaction: Interaction) -> Tensor:
        users, items = self.current_vectors()
        return (users[interaction[self.USER_ID]] * items[interaction[self.ITEM_ID]]).sum(-1)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        users, items = self.current_vectors()
        return all_products(users[interaction[self.USER_ID]], items).view(-1)


class Untrained(Stepwise):
    """A model with nothing to train."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.nothing = nn.Parameter(torch.zeros(0))  # RecBole's trainer insists on an optimizer.

    def steps(self) -> list[Step]:
        return []


class RowScoring(AbstractRecommender):
    """A model that can only score all of a user's items at once."""

    def score_users(self, users: Tensor) -> Tensor:
        """[users] → [users, items]."""
        raise NotImplementedError

    def score_histories(self, events: Histories) -> Tensor:
        """The same for people who are known only by their `events`."""
        raise NotImplementedError

    def predict(self, interaction: Interaction) -> Tensor:
        users, places = interaction[self.USER_ID].unique(return_inverse=True)
        return self.score_users(users)[places, interaction[self.ITEM_ID]]

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        return self.score_users(interaction[self.USER_ID]).reshape(-1)


class HistoryRecommender(Untrained, GeneralRecommender, RowScoring):
    """A model that scores from a user's rows of the training data."""

    input_type = InputType.PAIRWISE

    def __init__(self, config: Config, dataset: KnownEvents) -> None:
        super().__init__(config, dataset)
        self.histories = dataset.training_order()

    def scores(self, histories: list[sp.csr_array]) -> Tensor:
        """Each behavior's [users, items], in which later events are larger → every item's score."""
        raise NotImplementedError

    def score_histories(self, events: Histories) -> Tensor:
        return self.scores(events.matrices(len(self.histories), self.n_items))

    def score_users(self, users: Tensor) -> Tensor:
        rows = users.cpu().numpy()
        return self.scores([history[rows] for history in self.histories]).to(self.nothing.device)
