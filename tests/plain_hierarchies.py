"""The equations of MB-HGCN and ABD-MBR."""

import torch
import torch.nn.functional as F

from recbole_ext.models.abd_mbr import ABD_MBR
from recbole_ext.models.mb_hgcn import MB_HGCN
from tests.plain_graphs import Plain


def dot(a, b):
    return (a * b).sum(-1, keepdim=True)


class PlainHierarchy(Plain):
    def __init__(self, *args):
        super().__init__(*args)
        counts = [torch.from_numpy(matrix.sum(0)) for matrix in self.matrices]
        self.counts = torch.stack(counts, dim=1).float()

    def conv(self, propagate, x):
        total = x
        for depth in range(1, self.config["n_layers"] + 1):
            x = F.normalize(propagate(x))
            total = total + x / depth
        return total

    def levels(self):
        """H, and H_1 … H_K as [nodes, K, d], each split into users and items."""
        h = self.embedding
        if self.config["local_input"] == "global":
            h = self.conv(self.over_all, h)
        local = torch.stack([self.conv(propagate, h) for propagate in self.over_behavior], dim=1)
        return self.split(h), self.split(local)

    def logits(self, users):
        return [dot(users[:, k : k + 1], users).squeeze(2) for k in range(users.shape[1])]

    def attend(self, users, logits):
        size = self.config["embedding_size"]
        return [((d / size**0.5).softmax(1).unsqueeze(2) * users).sum(1) for d in logits]

    def weigh(self, items):
        shares = self.behavior_weights * self.counts
        return ((shares / (shares.sum(1, keepdim=True) + 1e-12)).unsqueeze(2) * items).sum(1)

    def vectors(self):
        return self.tasks()[-1]

    def loss(self, batch):
        tasks = enumerate(self.tasks())
        return sum(self.task_loss(batch, k, *vectors, self.embedding) for k, vectors in tasks)


class PlainMBHGCN(PlainHierarchy, MB_HGCN):
    def tasks(self):
        (h_users, h_items), (users, items) = self.levels()
        v = self.weigh(items) + h_items
        return [(u + h_users, v) for u in self.attend(users, self.logits(users))]


class PlainABDMBR(PlainHierarchy, ABD_MBR):
    def tasks(self):
        _, (users, items) = self.levels()
        aggregation = self.config["aggregation"]
        if aggregation == "none":
            return list(zip(users.unbind(1), items.unbind(1), strict=True))
        *auxiliary, target = self.logits(users)
        if aggregation == "projection":
            auxiliary = [dot(d, target) / dot(target, target) * target for d in auxiliary]
        if aggregation != "adaptive":
            target = target + sum(auxiliary)
        v = self.weigh(items)
        return [(u, v) for u in self.attend(users, [*auxiliary, target])]

    def edited_matrices(self):
        """Each behavior's dense graph after editing, user by user."""
        count, editing = self.config["edit_count"], self.config["editing"]
        edited = [matrix.toarray() for matrix in self.matrices]
        for graph, (users, items) in zip(edited, self.tasks(), strict=True):
            for row, scores in zip(graph, users @ items.T, strict=True):
                ranked = [i for i in scores.argsort(descending=True, stable=True).tolist() if i]
                own, missing = [i for i in ranked if row[i]], [i for i in ranked if not row[i]]
                if len(own) > self.config["active_threshold"]:
                    if editing == "both":
                        row[own[1:][-count:]] = False
                elif own and editing != "none":
                    row[missing[:count]] = True
        return edited
