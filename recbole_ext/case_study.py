"""RAGGNN's case study: how each part of the network scores one session's own items."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
import torch

from recbole_ext.errors import InputError
from recbole_ext.ops.sessions import Sessions
from recbole_ext.serving.ids import UNKNOWN, as_ids
from recbole_ext.serving.networks import rebuild
from recbole_ext.serving.snapshot import Snapshot
from recbole_ext.serving.store import Stored


def branch_scores(run_folder: str | Path, session: Sequence[str | int]) -> pd.DataFrame:
    """A row for each branch before and after attention and for their fusion, a column a click.

    Args:
        run_folder: a finished RAGGNN run.
        session: item ids, oldest first. Clicks before the last `MAX_ITEM_LIST_LENGTH` are left out.
    """
    stored = Stored.load(run_folder)
    if stored.manifest.model != "RAGGNN":
        raise InputError(f"{run_folder} holds {stored.manifest.model}, not RAGGNN.")
    data = Snapshot(stored)
    model = rebuild(data, {}, torch.device("cpu")).model
    ids = as_ids("session", session)[-model.max_seq_length :]
    indices = data.items.indices(ids)
    if not ids:
        raise InputError("The session has no click.")
    if (indices == UNKNOWN).any():
        raise InputError(f"{stored.manifest.dataset} has no item {ids[indices.argmin()]!r}.")

    sessions = Sessions(torch.from_numpy(indices[None]), torch.tensor([len(ids)]), len(ids))
    clicks = model.item_vectors(model.embedding[sessions.items])
    stages = model.stages(clicks, sessions)
    scores = model.queries(torch.cat(list(stages.values()))) @ clicks.T
    return pd.DataFrame(scores.numpy(), index=list(stages), columns=ids)


def heat_map(scores: pd.DataFrame) -> go.Figure:
    """Draw `branch_scores`. The rows have scales of their own, so each is shaded by itself."""
    above = scores.sub(scores.min(axis=1), axis=0)
    shades = above.div(above.max(axis=1), axis=0).fillna(0.5)
    cells = go.Heatmap(
        z=shades.to_numpy(),
        y=list(scores.index),
        text=scores.to_numpy(),
        texttemplate="%{text:.2f}",
        hoverinfo="skip",
        colorscale="Blues",
        showscale=False,
        zmin=0,
        zmax=1,
    )
    # Clicks go by position, as an item may come twice. Plotly would read tags in an id.
    labels = [escape(item, quote=False) for item in scores.columns]
    clicks = {"title": "clicks, oldest first", "tickvals": list(range(len(labels)))}
    layout = {"xaxis": clicks | {"ticktext": labels}, "yaxis": {"autorange": "reversed"}}
    return go.Figure(cells, layout)
