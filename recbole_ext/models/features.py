"""Embeds users or items by their features."""

import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recbole_ext.ops.sparse import weighted_sums


class FeatureEmbedding(nn.Module):
    """Indices → their features' embeddings, side by side. A list's embeddings are averaged."""

    nothing: Tensor

    def __init__(self, features: dict[str, Tensor], size: int) -> None:
        """Each feature has a row for each index, in RecBole's form.

        That is a token, a padded list of tokens, or a float as its value and its bucket. Lists of
        floats are left out.
        """
        super().__init__()
        self.fields = nn.ModuleList(_Field(c, size) for c in features.values() if c.dim() < 3)
        self.width = size * len(self.fields)
        self.register_buffer("nothing", torch.zeros(0), persistent=False)

    def forward(self, indices: Tensor) -> Tensor:
        parts = [field(indices.cpu()) for field in self.fields]
        return torch.cat([self.nothing.view(len(indices), 0), *parts], dim=1)


class _Field(nn.Module):
    def __init__(self, column: Tensor, size: int) -> None:
        super().__init__()
        if column.is_floating_point():
            weights, tokens = column[:, :1].float(), column[:, 1:].long()
        else:
            tokens = column.view(len(column), -1)
            weights = F.normalize((tokens > 0).float(), p=1)
        self.table = nn.Parameter(0.05 * torch.randn(int(F.pad(tokens, (0, 1)).max()) + 1, size))
        rows, places = weights.nonzero(as_tuple=True)
        entries = weights[rows, places].numpy(), (rows.numpy(), tokens[rows, places].numpy())
        self.weights = sp.csr_array(entries, (len(column), len(self.table)))

    def forward(self, indices: Tensor) -> Tensor:
        return weighted_sums(self.weights[indices.numpy()], self.table)
