"""BDSN: a behavior-delayed, shared network for click prediction.

docs/models/bdsn.md states the equations.
"""

from itertools import pairwise
from logging import getLogger

import torch
import torch.nn.functional as F
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_ext.data.click_loaders import SEEN, WINDOW
from recbole_ext.data.clicks import GAPS, ClickDataset
from recbole_ext.data.histories import median_gap
from recbole_ext.data.sizes import Sizes
from recbole_ext.memory import Needs
from recbole_ext.models.base import Step
from recbole_ext.models.features import FeatureEmbedding
from recbole_ext.models.session_base import SessionRecommender
from recbole_ext.ops.dense import all_products
from recbole_ext.ops.rows import select
from recbole_ext.ops.sessions import Sessions

_ITEMS_AT_ONCE = 2048  # Their hidden layers stay in the cache.


class BDGRU(nn.Module):
    """A GRU whose state moves less after a longer pause: [clicks, input] → [clicks, width]."""

    def __init__(self, size: int, width: int, time_scale: float | None) -> None:
        """Without a `time_scale` it is a plain GRU."""
        super().__init__()
        self.cell = nn.GRUCell(size, width)
        self.time_scale = time_scale
        self.decay = nn.Parameter(torch.linspace(-4, 0, width))  # From slow units to quick ones.

    def activity(self, gaps: Tensor) -> Tensor:
        """a = exp(-softplus(w) · ln(1 + Δ / τ)), as [clicks, width]."""
        pauses = gaps * 0 if self.time_scale is None else (gaps / self.time_scale).log1p()
        return (-F.softplus(self.decay) * pauses.unsqueeze(1)).exp()

    def forward(self, x: Tensor, gaps: Tensor, sessions: Sessions) -> Tensor:
        order, sizes = sessions.by_step()
        activities = self.activity((gaps * (sessions.position > 0)).to(x.device))
        steps = (select(column, order).split(sizes) for column in (x, activities))
        states = [x.new_zeros(len(sessions), self.cell.hidden_size)]
        for clicks, activity in zip(*steps, strict=True):
            old = states[-1][: len(clicks)]
            states.append(torch.lerp(old, self.cell(clicks, old), activity))
        return select(torch.cat(states[1:]), order.argsort())


class BDSN(SessionRecommender):
    """Maps a user's timed clicks and a candidate into one space, and predicts the click there."""

    def __init__(self, config: Config, dataset: ClickDataset) -> None:
        super().__init__(config, dataset)
        self.LABEL: str = config["LABEL_FIELD"]
        size, width, shared = (config[f"{key}_size"] for key in ("embedding", "hidden", "shared"))
        users, items = dataset.get_user_feature(), dataset.get_item_feature()
        features = {name: users[name] for name in users.columns if name != self.USER_ID}
        self.users = FeatureEmbedding(features, size)
        self.items = FeatureEmbedding(items.interaction, size)
        self.dropout = nn.Dropout(config["dropout_prob"])

        time_scale = (config["time_scale"] or _time_scale(dataset)) if config["use_gaps"] else None
        self.gru = BDGRU(self.items.width, width, time_scale)
        self.user_layer = nn.Linear(width + self.users.width, width)
        self.item_layer = nn.Linear(self.items.width, width)
        self.shared = nn.ModuleList(
            nn.Linear(width, shared) for _ in range(1 if config["share_layer"] else 2)
        )
        self.mlp = (
            _mlp([3 * shared, *config["mlp_hidden_size"]]) if config["head"] == "mlp" else None
        )

    @classmethod
    def needs(cls, config: Config, sizes: Sizes) -> Needs:
        """The ids' table with its gradient and Adam's moments, and every item's v for serving."""
        return {
            "embedding_size": 16 * config["embedding_size"] * sizes.items,
            "shared_size": 4 * (config["shared_size"] + config["hidden_size"]) * sizes.items,
        }

    def user_vectors(self, batch: Interaction) -> Tensor:
        """u for each sample. A row of the histories may serve several, as `WindowLoader` says."""
        sessions = self.sessions(batch)
        clicks = self.dropout(self.items(sessions.items))
        states = self.gru(clicks, sessions.select(batch[GAPS]), sessions)
        if WINDOW in batch:
            rows, seen = sessions.restore[batch[WINDOW].cpu()], batch[SEEN].cpu()
        else:
            rows = sessions.restore
            seen = sessions.lengths[rows] * (batch[self.ITEM_SEQ][:, 0].cpu() > 0)
        places = (sessions.last - sessions.lengths)[rows] + seen.clamp_min(1)
        last = select(states, places) * (seen > 0).unsqueeze(1).to(states.device)
        features = self.dropout(self.users(batch[self.USER_ID]))
        return self.shared[0](self.user_layer(torch.cat([last, features], dim=1)).relu())

    def item_vectors(self, items: Tensor) -> Tensor:
        """v."""
        return self.shared[-1](self.item_layer(self.dropout(self.items(items))).relu())

    def item_table(self) -> Tensor:
        return self.cached("items", lambda: self.item_vectors(torch.arange(self.n_items)))

    def logits(self, u: Tensor, v: Tensor) -> Tensor:
        if self.mlp is None:
            return (u * v).sum(1)
        return self.mlp(torch.cat([u, v, u * v], dim=1)).squeeze(1)

    def logits_of_one(self, u: Tensor, v: Tensor) -> Tensor:
        """`logits` for a single u. With u fixed, the MLP's first layer is a smaller one on v."""
        assert self.mlp is not None
        first, *others = self.mlp
        assert isinstance(first, nn.Linear)
        on_u, on_v, on_product = first.weight.chunk(3, dim=1)
        weight, bias = torch.addcmul(on_v, on_product, u), torch.addmv(first.bias, on_u, u)
        rest = nn.Sequential(*others)
        return torch.cat([rest(F.linear(x, weight, bias)) for x in v.split(_ITEMS_AT_ONCE)])[:, 0]

    def forward(self, batch: Interaction) -> Tensor:
        return self.logits(self.user_vectors(batch), self.item_vectors(batch[self.ITEM_ID]))

    def predict(self, interaction: Interaction) -> Tensor:
        return self(interaction).sigmoid()

    def full_sort_predict(self, interaction: Interaction, items: Tensor | None = None) -> Tensor:
        """The click probability of every item, or of the given ones, as [samples, items]."""
        users = self.user_vectors(interaction)
        v = self.item_table() if items is None else self.item_vectors(items)
        if self.mlp is None:
            return all_products(users, v).sigmoid()
        return torch.stack([self.logits_of_one(u, v) for u in users]).sigmoid()

    def loss(self, batch: Interaction) -> Tensor:
        logits = self(batch)
        return F.binary_cross_entropy_with_logits(logits, batch[self.LABEL].to(logits.device))

    def steps(self) -> list[Step]:
        return [Step(self.loss, list(self.parameters()))]


def _mlp(widths: list[int]) -> nn.Sequential:
    hidden = (part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU(True)))
    return nn.Sequential(*hidden, nn.Linear(widths[-1], 1))


def _time_scale(dataset: ClickDataset) -> float | None:
    """The median gap between a user's training clicks."""
    users, *_, times = dataset.training_clicks()
    gap = None if dataset.split.time is None else median_gap(users, times)
    if gap is None:
        getLogger().warning("The clicks have no times to tell gaps by, so the GRU is a plain one.")
    return gap
