"""RAGGNN: a gated graph network for sessions, enhanced by a recurrent network and attention.

docs/models/raggnn.md states the equations.
"""

import torch
from recbole.config import Config
from recbole.data.dataset import Dataset
from torch import Tensor, nn

from recbole_ext.errors import InputError
from recbole_ext.models.session_base import SessionEncoder
from recbole_ext.models.session_layers import Attention, BiLSTM, GatedGraphLayer
from recbole_ext.ops.sessions import Sessions


class RAGGNN(SessionEncoder):
    """Reads a session in time order and as a graph, denoises both by attention, and fuses them."""

    def __init__(self, config: Config, dataset: Dataset) -> None:
        super().__init__(config, dataset)
        size, n_heads = config["embedding_size"], config["n_heads"]
        if size % n_heads:
            raise InputError(f"embedding_size ({size}) must be a multiple of n_heads ({n_heads}).")
        width, block = config["hidden_size"] or size, (size, n_heads, config["dropout_prob"])
        self.rnn = nn.ModuleList(BiLSTM(size, width) for _ in range(config["rnn_layers"]))
        self.gnn = nn.ModuleList(GatedGraphLayer(size) for _ in range(config["gnn_layers"]))
        self.rnn_attention = Attention(config["rnn_attention_layers"], *block, is_causal=False)
        self.gnn_attention = Attention(config["gnn_attention_layers"], *block, is_causal=True)
        self.fusion: str = config["fusion"]
        if self.fusion != "mean":
            self.merge = nn.Linear(2 * size, size)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_normal_(layer.weight)
                nn.init.zeros_(layer.bias)

    def temporal(self, x: Tensor, sessions: Sessions) -> Tensor:
        """The clicks in time order, through the BiLSTMs: [clicks, d] → [clicks, d]."""
        for layer in self.rnn:
            x = layer(x, sessions)
        return x

    def graph(self, x: Tensor, sessions: Sessions) -> Tensor:
        """The distinct items through the gated graph layers, and back to their clicks."""
        graphs = sessions.graphs()
        x = x.index_select(0, graphs.clicks)
        for layer in self.gnn:
            x = layer(x, graphs)
        return x.index_select(0, graphs.node_of)

    def fuse(self, graph: Tensor, temporal: Tensor) -> Tensor:
        """[B, d] twice → [B, d]."""
        if self.fusion == "mean":
            return (graph + temporal) / 2
        merged = self.merge(torch.cat([graph, temporal], dim=1))
        return merged if self.fusion == "ffn" else torch.lerp(temporal, graph, merged.sigmoid())

    def encode(self, clicks: Tensor, sessions: Sessions) -> Tensor:
        return self.fuse(
            self.gnn_attention(self.graph(clicks, sessions), sessions),
            self.rnn_attention(self.temporal(clicks, sessions), sessions),
        )

    def stages(self, clicks: Tensor, sessions: Sessions) -> dict[str, Tensor]:
        """What each part makes of the sessions, as [B, d], for the paper's case study."""
        temporal, graph = self.temporal(clicks, sessions), self.graph(clicks, sessions)
        return {
            "temporal": temporal[sessions.last],
            "temporal, after attention": self.rnn_attention(temporal, sessions),
            "graph": graph[sessions.last],
            "graph, after attention": self.gnn_attention(graph, sessions),
            "fused": self.with_residual(self.encode(clicks, sessions), clicks, sessions),
        }
