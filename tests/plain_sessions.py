"""The equations of RAGGNN and STAN, one session at a time and on dense matrices."""

import math
from collections import Counter

import torch
import torch.nn.functional as F

from recbole_ext.models.raggnn import RAGGNN


def histories(batch):
    return [row[:n] for row, n in zip(batch["item_id_list"], batch["item_length"], strict=True)]


def gated_step(layer, x, edges):
    incoming = F.normalize(edges.T, p=1) @ layer.incoming(x)
    outgoing = F.normalize(edges, p=1) @ layer.outgoing(x)
    return layer.update(torch.cat([incoming, outgoing], dim=1), x)


def attend(blocks, x, n_heads, is_causal):
    for block in blocks:
        projections = (
            layer(x).chunk(n_heads, 1) for layer in (block.query, block.key, block.value)
        )
        heads = []
        for query, key, value in zip(*projections, strict=True):
            logits = query @ key.T / math.sqrt(key.shape[1])
            if is_causal:
                logits = logits + torch.full_like(logits, -math.inf).triu(1)
            heads.append(logits.softmax(1) @ value)
        x = block.first_norm(x + block.merge(torch.cat(heads, dim=1)))
        x = block.second_norm(x + block.feed_forward(x))
    return x[-1]


class PlainRAGGNN(RAGGNN):
    """It takes the parameters from the real model, and nothing else. It has no dropout."""

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.config = config

    def session_vector(self, table, clicks):
        temporal = table[clicks]
        for layer in self.rnn:
            temporal = layer.merge(layer.lstm(temporal)[0])

        items, nodes = clicks.unique(return_inverse=True)
        edges = torch.zeros(len(items), len(items))
        edges[nodes[:-1], nodes[1:]] = 1
        graph = table[items]
        for layer in self.gnn:
            graph = gated_step(layer, graph, edges)

        temporal = attend(self.rnn_attention.blocks, temporal, self.config["n_heads"], False)
        graph = attend(self.gnn_attention.blocks, graph[nodes], self.config["n_heads"], True)
        if self.config["fusion"] == "mean":
            return (graph + temporal) / 2
        merged = self.merge(torch.cat([graph, temporal]))
        gate = merged.sigmoid()
        return merged if self.config["fusion"] == "ffn" else gate * graph + (1 - gate) * temporal

    def full_sort_predict(self, batch):
        is_cosine = self.config["similarity"] == "cosine"
        table = F.normalize(self.embedding) if is_cosine else self.embedding
        vectors = torch.stack([self.session_vector(table, clicks) for clicks in histories(batch)])
        if self.config["click_residual"]:
            means = [self.recency[: len(c)].flip(0).softmax(0) @ table[c] for c in histories(batch)]
            vectors = (F.normalize(vectors) if is_cosine else vectors) + torch.stack(means)
        if is_cosine:
            vectors = F.normalize(vectors) / self.config["temperature"]
        return vectors @ table.T

    def full_loss(self, batch):
        weight = self.config["reg_weight"] / self.config["train_batch_size"]
        logits = self.full_sort_predict(batch)
        return F.cross_entropy(logits, batch["item_id"]) + weight * self.embedding.square().sum()


def plain_stan(config, past, current):
    """`past` has each session's (item, time) clicks. Returns the scores by item."""
    times = [time for session in past for _, time in session]
    latest = {item: position for position, item in enumerate(current, start=1)}

    def weight(session):
        age = (max(times) - session[-1][1]) / (max(times) - min(times))
        return math.exp(-age / config["age_scale"]) / math.sqrt(len(session))

    neighbours, met = [], Counter()
    for session in sorted(past, key=weight, reverse=True):
        places = {item: position for position, (item, _) in enumerate(session)}
        met.update(shared := latest.keys() & places.keys())
        if found := [i for i in shared if met[i] <= (config["sessions_per_item"] or math.inf)]:
            overlap = sum(
                math.exp((latest[item] - len(current)) / config["position_scale"]) for item in found
            )
            anchor = places[max(shared, key=latest.get)]
            neighbours.append((overlap * weight(session), places, anchor))

    scores = Counter()
    neighbours.sort(key=lambda neighbour: -neighbour[0])
    for similarity, places, anchor in neighbours[: config["n_neighbours"]]:
        for item, place in places.items():
            scores[item] += similarity * math.exp(-abs(place - anchor) / config["distance_scale"])
    return scores
