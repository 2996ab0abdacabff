"""TSL-MBR's equations."""

import torch
import torch.nn.functional as F

from recbole_ext.models.tsl_mbr import TSL_MBR
from tests.plain_graphs import Plain, summed_bpr


class PlainTSLMBR(Plain, TSL_MBR):
    def table(self, k):
        return (
            self.embedding[k :: self.n_behaviors]
            if self.config["local_input"] == "separate"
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
        if self.config["local_input"] == "global":
            starts = [self.level(self.over_all, self.embedding)] * self.n_behaviors
        levels = map(self.level, self.over_behavior, starts)
        return zip(*(self.split(h) for h in levels), strict=True)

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
        levels = enumerate(zip(*self.stage_1(), strict=True))
        return sum(self.task_loss(batch, k, *vectors, self.table(k)) for k, vectors in levels)

    def fusion_loss(self, batch):
        with torch.set_grad_enabled(self.schedule != "frozen"):
            h_users, h_items = self.stage_1()
        users, items = self.samples(batch, -1)
        o_users = self.stage_2("user", [h[users] for h in h_users])
        o_items = self.stage_2("item", [h[items] for h in h_items])
        penalty = sum(weight.square().sum() for weight in self._stage_2_weights())
        return (summed_bpr(o_users, o_items) + self.reg_weight * penalty) / len(batch)
