"""The equations of CRGCN and MB-CGCN."""

import torch
import torch.nn.functional as F

from recbole_ext.models.crgcn import CRGCN
from recbole_ext.models.mb_cgcn import MB_CGCN
from tests.plain_graphs import Plain


class PlainCascade(Plain):
    def powers(self, k, x):
        """x, Â_k x, … Â_k^L x."""
        depths, layers = self.config["n_layers"], [x]
        for _ in range(depths[k % len(depths)]):
            layers.append(self.over_behavior[k](layers[-1]))
        return layers


class PlainCRGCN(PlainCascade, CRGCN):
    def levels(self):
        levels = [self.embedding]
        for k in range(self.n_behaviors):
            levels.append(levels[-1] + F.normalize(self.powers(k, levels[-1])[-1]))
        return [self.split(level) for level in levels[1:]]

    def vectors(self):
        return self.levels()[-1]

    def loss(self, batch):
        levels = enumerate(self.levels())
        return sum(self.task_loss(batch, k, *vectors, self.embedding) for k, vectors in levels)


class PlainMBCGCN(PlainCascade, MB_CGCN):
    def vectors(self):
        total = h = sum(self.powers(0, self.embedding))
        for k, (for_users, for_items) in enumerate(self.maps[: self.n_stages - 1], start=1):
            users, items = self.split(h)
            h = sum(self.powers(k, torch.cat([users @ for_users, items @ for_items])))
            total = total + h
        return self.split(total)

    def loss(self, batch):
        return self.task_loss(batch, self.n_stages - 1, *self.vectors(), self.embedding)
