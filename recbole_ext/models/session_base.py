"""The bases of the models that predict a session's next click."""

import torch
import torch.nn.functional as F
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_ext.data.sizes import Sizes
from recbole_ext.memory import Needs
from recbole_ext.models.base import Caching, Step, Stepwise
from recbole_ext.ops.dense import all_products
from recbole_ext.ops.losses import squared_sum
from recbole_ext.ops.rows import normalized
from recbole_ext.ops.sessions import Sessions
from recbole_ext.ops.softmax import cross_entropy


class SessionRecommender(Stepwise, SequentialRecommender, Caching):
    """A model that scores from the clicks so far, whoever made them."""

    input_type = InputType.POINTWISE

    def sessions(self, interaction: Interaction) -> Sessions:
        padded, lengths = interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN]
        return Sessions(padded, lengths, self.max_seq_length)

    def predict(self, interaction: Interaction) -> Tensor:
        scores = self.full_sort_predict(interaction)
        return scores.gather(1, interaction[self.ITEM_ID].unsqueeze(1)).squeeze(1)

    def item_table(self) -> Tensor | None:
        """Every item's vector, if the model has such."""
        return None


class SessionEncoder(SessionRecommender):
    """A network that encodes a session, scores items by inner product, and learns by softmax."""

    def __init__(self, config: Config, dataset: Dataset) -> None:
        super().__init__(config, dataset)
        self.is_cosine = config["similarity"] == "cosine"
        self.temperature: float = config["temperature"]
        self.n_negatives: int | None = config["sampled_negatives"]
        self.reg_weight: float = config["reg_weight"] / config["train_batch_size"]
        self.embedding = nn.Parameter(0.01 * torch.randn(self.n_items, config["embedding_size"]))
        self.embedding_dropout = nn.Dropout(config["embedding_dropout"])
        by_age = -0.3 * torch.arange(self.max_seq_length)
        self.recency = nn.Parameter(by_age) if config["click_residual"] else None
        counts = dataset.inter_feat[self.ITEM_ID].bincount(minlength=self.n_items)
        self.popularity = counts / counts.sum()

    @classmethod
    def needs(cls, config: Config, sizes: Sizes) -> Needs:
        """The table, its gradients and Adam's moments; and the layers' states for one click."""
        row, batch = 4 * config["embedding_size"], min(config["train_batch_size"], sizes.purchases)
        return {"embedding_size": 5 * row * sizes.items, "train_batch_size": 50 * row * batch}

    def sessions(self, interaction: Interaction) -> Sessions:
        return super().sessions(interaction).to(self.embedding.device)

    def encode(self, clicks: Tensor, sessions: Sessions) -> Tensor:
        """The [clicks, d] embeddings of `sessions` → [B, d]."""
        raise NotImplementedError

    def item_vectors(self, rows: Tensor) -> Tensor:
        """What some rows of the embedding stand for, as clicks and as candidates."""
        return normalized(rows) if self.is_cosine else rows

    def item_table(self) -> Tensor:
        return self.cached("items", lambda: self.item_vectors(self.embedding))

    def queries(self, encoded: Tensor) -> Tensor:
        """The vectors whose inner products with `item_vectors` are the logits."""
        return F.normalize(encoded) / self.temperature if self.is_cosine else encoded

    def with_residual(self, encoded: Tensor, clicks: Tensor, sessions: Sessions) -> Tensor:
        """Add a mean of the clicks, weighted by recency. The network then learns the rest."""
        if self.recency is None:
            return encoded
        weights = sessions.softmax(self.recency.index_select(0, sessions.age).unsqueeze(1))
        return self.item_vectors(encoded) + sessions.sum(weights * clicks)

    def forward(self, sessions: Sessions, rows: Tensor | None = None) -> Tensor:
        """The batch's queries, in its own order. `rows` is `embedding[sessions.items]`."""
        rows = self.embedding.index_select(0, sessions.items) if rows is None else rows
        clicks = self.embedding_dropout(self.item_vectors(rows))
        encoded = self.with_residual(self.encode(clicks, sessions), clicks, sessions)
        return self.queries(encoded).index_select(0, sessions.restore)

    def predict(self, interaction: Interaction) -> Tensor:
        items = self.item_vectors(self.embedding[interaction[self.ITEM_ID]])
        return (self(self.sessions(interaction)) * items).sum(1)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        return all_products(self(self.sessions(interaction)), self.item_table())

    def steps(self) -> list[Step]:
        loss = self.full_loss if self.n_negatives is None else self.sampled_loss
        return [Step(loss, list(self.parameters()))]

    def full_loss(self, batch: Interaction) -> Tensor:
        sessions = self.sessions(batch)
        clicks = F.embedding(sessions.items, self.embedding, sparse=True)  # Saves a pass or two.
        queries, items = self(sessions, clicks), self.item_vectors(self.embedding)
        penalty = self.reg_weight * squared_sum(self.embedding)
        return cross_entropy(queries, items, batch[self.ITEM_ID]) + penalty

    def sampled_loss(self, batch: Interaction) -> Tensor:
        """The softmax over the batch's targets and some uniform draws, with log-Q correction."""
        assert self.n_negatives is not None
        sessions, targets = self.sessions(batch), batch[self.ITEM_ID].cpu()
        drawn = torch.randint(self.n_items, (self.n_negatives,))
        items, places = torch.cat([targets, drawn]).unique(return_inverse=True)
        # Q is an item's chance to be a candidate: drawn, or the target of a session.
        draws = self.n_negatives / self.n_items + len(batch) * self.popularity[items]
        chances, items = (t.to(self.embedding.device) for t in (-torch.expm1(-draws), items))

        rows = self.embedding.index_select(0, torch.cat([sessions.items, items]))  # One gradient.
        clicks, candidates = rows.split([len(sessions.items), len(items)])
        queries, vectors = self(sessions, clicks), self.item_vectors(candidates)
        penalty = self.reg_weight * (candidates.square().sum(1) / chances).sum()
        return cross_entropy(queries, vectors, places[: len(batch)], -chances.log()) + penalty
