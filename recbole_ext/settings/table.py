"""The plugin's models. A new model needs a row here, a module and properties/model/<name>.yaml."""

import re
from dataclasses import dataclass
from typing import Literal

from recbole_ext.settings import schema

Task = Literal["behaviors", "sessions", "clicks", "tags"]


@dataclass(frozen=True)
class Entry:
    name: str
    task: Task
    schema: type
    summary: str

    @property
    def module(self) -> str:
        """Where the class is. Checkpoints pickle this path, so it must stay importable."""
        return "recbole_ext.models." + re.sub("(?<=[a-z])(?=[A-Z])", "_", self.name).lower()


_ENTRIES = [
    Entry("TSL_MBR", "behaviors", schema.TSLMBRSettings, "two-stage learning on behavior graphs"),
    Entry("ABD_MBR", "behaviors", schema.ABDMBRSettings, "pre-trains, then denoises the graphs"),
    Entry("FunnelRank", "behaviors", schema.FunnelRankSettings, "ranks visited and related items"),
    Entry("MB_HGCN", "behaviors", schema.MBHGCNSettings, "a global graph, then each behavior's"),
    Entry("CRGCN", "behaviors", schema.CascadeSettings, "residual convolutions along the funnel"),
    Entry("MB_CGCN", "behaviors", schema.MBCGCNSettings, "LightGCNs along the funnel"),
    Entry("CascadingRank", "behaviors", schema.CascadingRankSettings, "ranking along the funnel"),
    Entry("OwnHistory", "behaviors", schema.GeneralSettings, "the user's own carts and views"),
    Entry("RAGGNN", "sessions", schema.RAGGNNSettings, "a session in time order and as a graph"),
    Entry("STAN", "sessions", schema.STANSettings, "what similar, recent sessions clicked"),
    Entry("BDSN", "clicks", schema.BDSNSettings, "click prediction from a timed history"),
    Entry("COIR", "tags", schema.COIRSettings, "random walks over users, items and tags"),
    Entry("TagKNN", "tags", schema.TagKNNSettings, "similar items, by users and by tags"),
]
MODELS = {entry.name: entry for entry in _ENTRIES}


def task_of(model: str) -> Task | None:
    """None for one of RecBole's models."""
    return MODELS[model].task if model in MODELS else None
