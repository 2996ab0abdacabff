"""RAGGNN's case study: how each part of the network scores one session's own items."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
import torch
from recbole.quick_start import load_data_and_model

from recbole_ext.errors import InputError
from recbole_ext.experiment.folder import RunFolder
from recbole_ext.models.raggnn import RAGGNN
from recbole_ext.ops.sessions import Sessions


def branch_scores(run_folder: str | Path, session: Sequence[str | int]) -> pd.DataFrame:
    """A row for each branch before and after attention and for their fusion, a column a click.

    Args:
        run_folder: a finished RAGGNN run. Its tested model is used, and its data is read again.
        session: item ids, oldest first. Clicks before the last `MAX_ITEM_LIST_LENGTH` are left out.
    """
    if isinstance(session, str) or not len(session):
        raise InputError(f"A session is a list of one or more item ids, not {session!r}.")
    _, model, dataset, *_ = load_data_and_model(RunFolder(run_folder).tested_checkpoint())
    if not isinstance(model, RAGGNN):
        raise InputError(f"{run_folder} holds {type(model).__name__}, not RAGGNN.")
    ids, known = (
        list(map(str, session))[-model.max_seq_length :],
        dataset.field2token_id[model.ITEM_ID],
    )
    if unknown := [item for item in ids if not known.get(item)]:
        raise InputError(f"{dataset.dataset_name} has no item {unknown[0]!r}.")

    items = torch.tensor([[known[item] for item in ids]], device=model.device)
    sessions = Sessions(items, items.new_tensor([len(ids)]), len(ids))
    with torch.no_grad():
        clicks = model.eval().item_vectors(model.embedding[sessions.items])
        stages = model.stages(clicks, sessions)
        scores = model.queries(torch.cat(list(stages.values()))) @ clicks.T
    return pd.DataFrame(scores.cpu().numpy(), index=list(stages), columns=ids)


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
