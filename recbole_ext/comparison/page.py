"""The report: one HTML page that needs no network."""

from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
import plotly.graph_objects as go
import yaml
from plotly.colors import qualitative
from plotly.offline import get_plotlyjs

from recbole_ext.comparison.bench import Bench
from recbole_ext.comparison.runs import Entry
from recbole_ext.comparison.standings import Standings
from recbole_ext.comparison.tables import LEGEND, cells, marked_scores
from recbole_ext.experiment.request import essential

_COLOURS = qualitative.D3 + qualitative.Dark24
_LAYOUT = {
    "template": "plotly_white",
    "height": 360,
    "margin": {"l": 60, "r": 10, "t": 30, "b": 45},
    "font": {"family": "system-ui, sans-serif"},
}


def render(entries: list[Entry], standings: Standings, bench: Bench) -> str:
    done = [entry for entry in entries if entry.runs]
    first, main = done[0].runs[0], standings.scores.mean.columns[0]
    tests = standings.tests.set_index("model")
    tests = tests.assign(difference=tests.difference.map("{:+.4f}".format), p=tests.p.map(_p_value))
    refit = "on all that precedes the test" if first.result["refit"] else "no"
    facts = bench.facts | {
        "refitted": refit,
        "data checksum": bench.checksum,
        "test set checksum": bench.identity,
    }
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    return environment.from_string(template).render(
        dataset=first.result["dataset"],
        main=main,
        legend=LEGEND,
        failures=[(entry.contender.label, error) for entry in entries for error in entry.errors],
        scores=pd.concat([standings.seeds.rename("seeds"), marked_scores(standings)], axis=1),
        tests=tests,
        by_target=cells(standings.by_target),
        by_activity=cells(standings.by_activity),
        spread=cells(standings.spread, digits=3),
        curves=_embed(_curves(done, first.settings["valid_metric"].lower()), "curves"),
        costs=_embed(_costs(standings, main), "costs"),
        facts=facts,
        models=[_provenance(entry) for entry in done],
        plotly=get_plotlyjs(),
    )


def _curves(entries: list[Entry], metric: str) -> go.Figure:
    """The epochs of all phases are counted together."""
    axes = {"xaxis": {"title": "epoch", "type": "log", "dtick": 1}}
    figure = go.Figure(layout=_LAYOUT | axes | {"yaxis_title": f"valid {metric}"})
    for number, entry in enumerate(entries):
        for run in entry.runs:
            epochs = enumerate(run.record["fits"]["best"]["history"], start=1)
            points = {n: epoch["valid"][metric] for n, epoch in epochs if "valid" in epoch}
            figure.add_scatter(
                x=list(points),
                y=list(points.values()),
                mode="lines+markers",
                name=entry.contender.label,
                legendgroup=entry.contender.label,
                showlegend=run is entry.runs[0],
                marker={"color": _COLOURS[number % len(_COLOURS)], "size": 5},
            )
    return figure


def _costs(standings: Standings, metric: str) -> go.Figure:
    axes = {"xaxis": {"title": "training seconds", "type": "log", "dtick": 1}}
    figure = go.Figure(layout=_LAYOUT | axes | {"yaxis_title": f"test {metric}"})
    for number, label in enumerate(standings.seeds.index):
        figure.add_scatter(
            x=[max(standings.cost.mean.loc[label].item(), 0.01)],
            y=[standings.scores.mean.at[label, metric]],
            error_y={"array": [standings.scores.deviation.at[label, metric]]},
            mode="markers",
            name=label,
            marker={"color": _COLOURS[number % len(_COLOURS)], "size": 11},
        )
    return figure


def _embed(figure: go.Figure, name: str) -> str:
    options = {
        "displaylogo": False,
        "responsive": True,
        "modeBarButtons": [["toImage", "autoScale2d"]],
    }
    return figure.to_html(config=options, include_plotlyjs=False, full_html=False, div_id=name)


def _provenance(entry: Entry) -> dict[str, Any]:
    settings = essential(entry.runs[0].settings)
    del settings["seed"]
    versions = (run.record["versions"].items() for run in entry.runs)
    return {
        "label": entry.contender.label,
        "seeds": ", ".join(str(run.result["seed"]) for run in entry.runs),
        "versions": {", ".join(map(" ".join, pairs)): None for pairs in versions},
        "checksum": entry.runs[0].result["data_checksum"],
        "settings": yaml.safe_dump(settings, default_flow_style=None, allow_unicode=True),
    }


def _p_value(p: float) -> str:
    return "< 0.0001" if p < 1e-4 else f"{p:.4f}"
