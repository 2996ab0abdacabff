"""What the plain versions of the graph models share.

A plain version writes a model's equations down as simply as possible, on whole graphs. The tests
compare the real model with it on dense matrices. The benchmarks time it on other libraries'
propagation.
"""

import torch
import torch.nn.functional as F

from recbole_ext.data.loaders import CANDIDATES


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


def summed_bpr(users, items):
    scores = (users.unsqueeze(1) * items).sum(-1)
    return -F.logsigmoid(scores[:, :1] - scores[:, 1:]).mean(1).sum()


class Plain:
    """Goes before a real model, from which it takes the parameters and the steps alone."""

    def __init__(self, config, dataset, propagation=dense_propagation):
        super().__init__(config, dataset)
        self.config, self.matrices = config, dataset.training_matrices()
        self.over_behavior = [propagation(matrix) for matrix in self.matrices]
        self.over_all = propagation(sum(self.matrices[1:], self.matrices[0]))

    def split(self, table):
        return table.split([self.n_users, self.n_items])

    def samples(self, batch, k):
        has_behavior = batch[CANDIDATES][:, k, 0] != 0
        return batch[self.USER_ID][has_behavior], batch[CANDIDATES][has_behavior, k]

    def task_loss(self, batch, k, user_vectors, item_vectors, table):
        """Behavior k's BPR loss, and L2 on its samples' rows of `table`."""
        users, items = self.samples(batch, k)
        rows = table[torch.cat([users, self.n_users + items.flatten()])]
        ranking = summed_bpr(user_vectors[users], item_vectors[items])
        return (ranking + self.config["reg_weight"] * rows.square().sum()) / len(batch)
