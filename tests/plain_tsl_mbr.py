"""TSL-MBR's equations, written down as plainly as possible on whole graphs.

The tests compare the real model with this one on dense matrices. The benchmarks time it on
other libraries' propagation.
"""

import torch
import torch.nn.functional as F

from recbole_ext.data.loaders import CANDIDATES
from recbole_ext.models.tsl_mbr import TSL_MBR


def normalized_edges(interactions):
    """Both directions of each edge as [2, edges], and their weights in D^-1/2 A D^-1/2."""
    users, items = (torch.from_numpy(side).long() for side in interactions.nonzero())
    items = items + interactions.shape[0]
    edges = torch.stack([torch.cat([users, items]), torch.cat([items, users])])
    degrees = torch.bincount(edges[0]).float()
    return edges, (degrees[edges[0]] * degrees[edges[1]]).rsqrt()


def dense_propagation(interactions):
    edges, weights = normalized_edges(interactions)
    matrix = torch.zeros(2 * [sum(interactions.shape)]).index_put_(tuple(edges), weights)
    return lambda x: matrix @ x


class PlainTSLMBR(TSL_MBR):
    """It takes the parameters and the schedule of steps from the real model, and nothing else."""

    def __init__(self, config, dataset, propagation=dense_propagation):
        super().__init__(config, dataset)
        self.local_input = config["local_input"]
        matrices = dataset.training_matrices()
        self.over_behavior = [propagation(matrix) for matrix in matrices]
        self.over_all = propagation(sum(matrices[1:], matrices[0]))

    def table(self, k):
        return (
            self.embedding[k :: self.n_behaviors]
            if self.local_input == "separate"
            else self.embedding
        )

    def level(self, propagate, x):
        layers = [x]
        for _ in range(self.n_layers):
            layers.append(propagate(layers[-1]))
        mean = layers[1] if self.n_layers == 1 else torch.stack(layers[1:]).mean(0)
        return x + F.normalize(mean)

    def stage_1(self):
        """H_k of users and of items, for each k."""
        starts = [self.table(k) for k in range(self.n_behaviors)]
        if self.local_input == "global":
            starts = [self.level(self.over_all, self.embedding)] * self.n_behaviors
        levels = map(self.level, self.over_behavior, starts)
        return zip(*(h.split([self.n_users, self.n_items]) for h in levels), strict=True)

    def stage_2(self, side, local):
        if not self.is_fused:
            return local[-1]
        layers = getattr(self, f"{side}_fusion")
        filtered = [layer(h) for layer, h in zip(layers.filters, local[:-1], strict=True)]
        return layers.merge(torch.cat([*filtered, local[-1]], dim=-1))

    def vectors(self):
        users, items = self.stage_1()
        return self.stage_2("user", users), self.stage_2("item", items)

    def preference_loss(self, batch):
        total = 0
        for k, (h_users, h_items) in enumerate(zip(*self.stage_1(), strict=True)):
            users, items = self.triples(batch, k)
            rows = self.table(k)[torch.cat([users, self.n_users + items.flatten()])]
            total += (
                summed_bpr(h_users[users], h_items[items]) + self.reg_weight * rows.square().sum()
            )
        return total / len(batch)

    def fusion_loss(self, batch):
        with torch.set_grad_enabled(self.schedule != "frozen"):
            h_users, h_items = self.stage_1()
        users, items = self.triples(batch, -1)
        o_users = self.stage_2("user", [h[users] for h in h_users])
        o_items = self.stage_2("item", [h[items] for h in h_items])
        penalty = sum(weight.square().sum() for weight in self._stage_2_weights())
        return (summed_bpr(o_users, o_items) + self.reg_weight * penalty) / len(batch)

    def triples(self, batch, k):
        has_behavior = batch[CANDIDATES][:, k, 0] != 0
        return batch[self.USER_ID][has_behavior], batch[CANDIDATES][has_behavior, k]


def summed_bpr(users, items):
    scores = (users.unsqueeze(1) * items).sum(-1)
    return -F.logsigmoid(scores[:, :1] - scores[:, 1:]).mean(1).sum()
