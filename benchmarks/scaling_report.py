"""The tables and the plot of `benchmarks.scaling`."""

from pathlib import Path

import pandas as pd
from recbole.config import Config
from tabulate import tabulate

from recbole_ext.data.sizes import Sizes
from recbole_ext.integration.config import make_config
from recbole_ext.memory import GB
from recbole_ext.settings.table import MODELS
from recbole_ext.training.footprint import estimate

STAGES = "convert", "load", "epoch", "evaluate", "save", "recommend"
SIZES = {"1x": 1, "3x": 3, "10x": 10}
ALIBABA = Sizes(1_000_000, 4_200_000, behaviors=4, events=100_000_000, purchases=2_000_000)
"""The full UserBehavior.csv, in round numbers."""
MOST_TIME, MOST_MEMORY = 15, 10
"""The targets at ten times the events."""


def tables(frame: pd.DataFrame) -> str:
    """Markdown: every stage of every model, and then each model's peak beside its estimate."""
    logs, cells = [*SIZES, "million"], frame.set_index(["stage", "model", "log"])
    rows = []
    for stage in STAGES:
        for model in (m for m in ("all", *MODELS) if (stage, m) in cells.index.droplevel(2)):
            own = cells.sort_index().loc[stage, model].reindex(logs)
            time, memory = (own[key]["10x"] / own[key]["1x"] for key in ("seconds", "mb"))
            growth = f"{_ratio(time, MOST_TIME)} / {_ratio(memory, MOST_MEMORY)}"
            figures = [_cell(row) for row in own.itertuples()]
            rows.append([stage, model, *figures[:3], growth, figures[3]])
    headers = "Stage", "Model", "1×", "3×", "10×", "10× over 1×", "A million items"

    return "\n\n".join([_markdown(rows, headers), _estimates(frame.dropna(subset="sizes"), logs)])


def _estimates(runs: pd.DataFrame, logs: list[str]) -> str:
    rows = []
    for model in (name for name in MODELS if name in set(runs.model)):
        config = make_config({"model": model, "dataset": "beibei"})
        own = dict(list(runs[runs.model == model].groupby("log")))
        pairs = [
            f"{_gb(config, Sizes(*own[log].sizes.iloc[0])):.1f} / {own[log].mb.max() / 1024:.1f}"
            if log in own
            else ""
            for log in logs
        ]
        rows.append([model, *pairs, f"{_gb(config, ALIBABA):.0f}"])
    return _markdown(rows, ["Estimate / peak, GB", "1×", "3×", "10×", "A million items", "Alibaba"])


def _gb(config: Config, sizes: Sizes) -> float:
    return sum(estimate(config, sizes).values()) / GB


def plot(frame: pd.DataFrame, path: Path) -> None:
    """Each stage's time and memory over the events, relative to those at 1×."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure((13, 6), layout="constrained")
    panels = figure.subplots(2, len(STAGES), sharex=True, sharey="row")
    colours = dict(zip(["all", *MODELS], ["black", *colormaps["tab20"].colors], strict=False))
    sized, lines = frame[frame.log.isin(SIZES)].assign(size=lambda f: f.log.map(SIZES)), {}
    for row, key, most in zip(panels, ("seconds", "mb"), (MOST_TIME, MOST_MEMORY), strict=True):
        for panel, stage in zip(row, STAGES, strict=True):
            for model, own in sized[sized.stage == stage].sort_values("size").groupby("model"):
                growth = own[key] / own[key].iloc[0]
                (lines[model],) = panel.loglog(own["size"], growth, ".-", color=colours[model])
            (lines["target"],) = panel.loglog([1, 10], [1, most], "--", color="grey")
            panel.set_title(stage if key == "seconds" else "")
            panel.minorticks_off()
            panel.set_xticks(list(SIZES.values()), [f"{size}×" for size in SIZES.values()])
            ticks = [tick for tick in (1, 3, 10, 30, 100) if tick <= panel.get_ylim()[1]]
            panel.set_yticks(ticks, [f"{tick}×" for tick in ticks])
        row[0].set_ylabel({"seconds": "time", "mb": "peak memory"}[key])
    figure.supxlabel("events, in multiples of beibei's")
    names = [name for name in (*MODELS, "target") if name in lines]
    figure.legend([lines[name] for name in names], names, loc="outside right center", frameon=False)
    figure.savefig(path, dpi=90)


def _cell(row: tuple) -> str:
    if pd.isna(row.seconds):
        return ""
    seconds = f"{row.seconds:#.2g}" if row.seconds < 9.9 else f"{float(f'{row.seconds:.3g}'):,.0f}"
    return f"{'~' * row.cut}{seconds} / {row.mb / 1024:.1f}"


def _ratio(value: float, most: float) -> str:
    return f"**{value:.1f}×**" if value > most else f"{value:.1f}×"


def _markdown(rows: object, headers: object) -> str:
    return tabulate(rows, headers, "github", disable_numparse=True)
