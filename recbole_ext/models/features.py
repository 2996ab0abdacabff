"""Embeds users or items by their features."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class FeatureEmbedding(nn.Module):
    """Indices → their features' embeddings, side by side. A list's embeddings are averaged."""

    def __init__(self, features: dict[str, Tensor], size: int) -> None:
        """Each feature has a row for each index, in RecBole's form.

        That is a token, a padded list of tokens, or a float as its value and its bucket. Lists of
        floats are left out.
        """
        super().__init__()
        self.fields = nn.ModuleList(_Field(c, size) for c in features.values() if c.dim() < 3)
        self.width = size * len(self.fields)

    def forward(self, indices: Tensor) -> Tensor:
        nothing = torch.zeros(len(indices), 0, device=indices.device)
        return torch.cat([nothing, *(field(indices) for field in self.fields)], dim=1)


class _Field(nn.Module):
    tokens: Tensor
    weights: Tensor

    def __init__(self, column: Tensor, size: int) -> None:
        super().__init__()
        if column.is_floating_point():
            weights, tokens = column[:, :1], column[:, 1:].long()
        else:
            tokens = column.view(len(column), -1)
            weights = F.normalize((tokens > 0).float(), p=1)
        self.table = nn.Parameter(0.05 * torch.randn(int(F.pad(tokens, (0, 1)).max()) + 1, size))
        self.register_buffer("tokens", tokens, persistent=False)
        self.register_buffer("weights", weights.float(), persistent=False)

    def forward(self, indices: Tensor) -> Tensor:
        weights = self.weights[indices]
        rows, places = weights.nonzero(as_tuple=True)
        vectors = self.table.index_select(0, self.tokens[indices[rows], places])
        sums = self.table.new_zeros(len(indices), self.table.shape[1])
        return sums.index_add_(0, rows, vectors * weights[rows, places].unsqueeze(1))
