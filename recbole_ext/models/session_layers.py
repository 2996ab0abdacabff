"""Layers that map the clicks of `Sessions` to new vectors: [clicks, d] → [clicks, d]."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recbole_ext.ops.sessions import SessionGraphs, Sessions


class BiLSTM(nn.Module):
    """Reads each session in both directions, and maps the two states back to width d."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(size, width, bidirectional=True)
        self.merge = nn.Linear(2 * width, size)

    def forward(self, x: Tensor, sessions: Sessions) -> Tensor:
        """`self.lstm`'s equations. Its own gradient for packed input costs steps × clicks."""
        (ahead, sizes), (back, _) = sessions.by_step(), sessions.by_step(backward=True)
        w_input, w_state, *biases = map(torch.stack, zip(*self.lstm.all_weights, strict=True))
        clicks = x.index_select(0, torch.cat([ahead, back])).unflatten(0, (2, -1))
        inputs = torch.baddbmm(torch.add(*biases).unsqueeze(1), clicks, w_input.mT)

        states: list[Tensor] = []  # Each is [direction, sessions, width].
        cell = x.new_zeros(2, len(sessions), 1)
        for size, gates in zip(sizes, inputs.split(sizes, dim=1), strict=True):
            if states:
                gates = torch.baddbmm(gates, states[-1][:, :size], w_state.mT)
            write, keep, new, show = gates.chunk(4, dim=2)
            cell = torch.addcmul(keep.sigmoid() * cell[:, :size], write.sigmoid(), new.tanh())
            states.append(show.sigmoid() * cell.tanh())

        both = zip(torch.cat(states, dim=1), (ahead, back), strict=True)
        return self.merge(torch.cat([h.index_select(0, order.argsort()) for h, order in both], 1))


class GatedGraphLayer(nn.Module):
    """SR-GNN's update of each node from its neighbours: [nodes, d] → [nodes, d]."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.incoming, self.outgoing = nn.Linear(size, size), nn.Linear(size, size)
        self.update = nn.GRUCell(2 * size, size)

    def forward(self, x: Tensor, graphs: SessionGraphs) -> Tensor:
        messages = graphs.incoming(self.incoming(x)), graphs.outgoing(self.outgoing(x))
        return self.update(torch.cat(messages, dim=1), x)


class AttentionBlock(nn.Module):
    """Multi-head self-attention and a GELU feed-forward, each with a residual and a layer norm."""

    def __init__(self, size: int, n_heads: int, dropout: float, is_causal: bool) -> None:
        super().__init__()
        self.n_heads, self.is_causal = n_heads, is_causal
        self.query, self.key, self.value, self.merge = (nn.Linear(size, size) for _ in range(4))
        self.feed_forward = nn.Sequential(
            nn.Linear(size, 4 * size), nn.GELU(), nn.Linear(4 * size, size)
        )
        self.first_norm, self.second_norm = (nn.LayerNorm(size, eps=1e-12) for _ in range(2))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, sessions: Sessions) -> Tensor:
        """Sessions of one length go together, so nothing is padded."""
        heads = (self._heads(layer(x)) for layer in (self.query, self.key, self.value))
        attended = [
            F.scaled_dot_product_attention(
                query.transpose(1, 2),
                key.transpose(1, 2),
                value.transpose(1, 2),
                dropout_p=self.dropout.p * self.training,
                is_causal=self.is_causal,
            ).transpose(1, 2)
            for query, key, value in zip(*map(sessions.by_length, heads), strict=True)
        ]
        return self._finish(x, torch.cat([group.flatten(0, 1) for group in attended]))

    def at_last_click(self, x: Tensor, sessions: Sessions) -> Tensor:
        """`forward`'s result for each session's last click alone, as [B, d].

        The key and value maps are linear, so they are applied once a session, not once a click.
        """
        last, clicks = x.index_select(0, sessions.last), x.unsqueeze(1)
        query = self._heads(self.query(last)) * (self.n_heads / x.shape[1]) ** 0.5
        keys, values = (m.weight.unflatten(0, (self.n_heads, -1)) for m in (self.key, self.value))
        probes = torch.einsum("bhk,hkd->bhd", query, keys).index_select(0, sessions.owner)
        offsets = (query * self.key.bias.view(self.n_heads, -1)).sum(2)
        logits = (probes * clicks).sum(2) + offsets.index_select(0, sessions.owner)
        weights = self.dropout(sessions.softmax(logits)).unsqueeze(2)
        attended = torch.einsum("bhd,hkd->bhk", sessions.sum(weights * clicks), values)
        biases = sessions.sum(weights) * self.value.bias.view(self.n_heads, -1)
        return self._finish(last, attended + biases)

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (self.n_heads, -1))

    def _finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = self.first_norm(x + self.dropout(self.merge(attended.flatten(1))))
        return self.second_norm(x + self.dropout(self.feed_forward(x)))


class Attention(nn.Module):
    """Any number of blocks, read at each session's last click: [clicks, d] → [B, d]."""

    def __init__(self, count: int, size: int, n_heads: int, dropout: float, is_causal: bool):
        super().__init__()
        self.blocks = nn.ModuleList(
            AttentionBlock(size, n_heads, dropout, is_causal) for _ in range(count)
        )

    def forward(self, x: Tensor, sessions: Sessions) -> Tensor:
        if not self.blocks:
            return x.index_select(0, sessions.last)
        *earlier, final = self.blocks
        for block in earlier:
            x = block(x, sessions)
        assert isinstance(final, AttentionBlock)
        return final.at_last_click(x, sessions)
