"""Training batches of click samples."""

from collections.abc import Iterator

import numpy as np
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction

from recbole_ext.data.clicks import END, ClickDataset
from recbole_ext.data.loaders import SampledLoader, Shard

WINDOW = "window"
"""For each sample of a `WindowLoader` batch, the row of the histories that it reads."""
SEEN = "seen"
"""How many of that row's clicks come before the sample."""


class ClickLoader(SampledLoader):
    """A row for each sample, with its own history, as RecBole's models take them."""

    def __init__(self, config: Config, dataset: ClickDataset, sampler: None, shuffle: bool = True):
        self.sample_size = len(dataset.with_negatives(np.random.default_rng(0)))
        super().__init__(config, dataset, sampler, shuffle)

    def batches(self, rng: np.random.Generator) -> Iterator[Interaction]:
        samples = self._dataset.with_negatives(rng)
        # Even sizes, as a last batch of one would break batch normalization.
        for chosen in np.array_split(np.concatenate(self.in_batches(rng)), len(self)):
            yield samples[chosen]


class WindowLoader(ClickLoader):
    """Cuts each user's clicks into windows, so that one pass over a window serves all its samples.

    A sample's history starts where its window does.
    """

    def batches(self, rng: np.random.Generator) -> Iterator[Interaction]:
        dataset = self._dataset
        rows = dataset.with_negatives(rng).inter_feat
        users, ends = rows[dataset.uid_field].numpy(), rows[END].numpy()
        firsts = dataset.offsets[users]
        starts = firsts + (ends - firsts - 1).clip(0) // dataset.limit * dataset.limit
        is_first = (np.diff(users, prepend=-1) != 0) | (np.diff(starts, prepend=-1) != 0)
        heads = np.flatnonzero(is_first)
        sizes = np.diff(heads, append=len(rows))

        order = rng.permutation(len(heads)) if self.shuffle else np.arange(len(heads))
        numbers = (sizes[order].cumsum() - 1) // self.step
        for windows in np.split(order, np.flatnonzero(np.diff(numbers)) + 1):
            head, size = heads[windows], sizes[windows]
            window = np.repeat(np.arange(len(windows)), size)
            chosen = (head - size.cumsum() + size)[window] + np.arange(len(window))
            bounds = map(torch.from_numpy, (starts[head], ends[head + size - 1]))
            batch = rows[chosen].interaction | dataset.histories(*bounds)
            yield Interaction(batch | {WINDOW: window, SEEN: ends[chosen] - starts[chosen]})

    def shard(self, batch: Interaction, rank: int, count: int) -> Shard:
        """Windows are dealt out, and each sample goes with its own."""
        if batch[WINDOW][-1] + 1 < count:
            return batch, 1 / count
        is_own, of_samples = batch[WINDOW] % count == rank, {*self._dataset.inter_feat, SEEN}
        own = {
            key: column[is_own] if key in of_samples else column[rank::count]
            for key, column in batch.interaction.items()
        }
        windows = batch[WINDOW][is_own] // count
        return Interaction(own | {WINDOW: windows}), len(windows) / len(is_own)
