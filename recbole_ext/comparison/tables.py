"""The leaderboard as text: for a terminal, Markdown and LaTeX."""

import math

import pandas as pd
from tabulate import tabulate

from recbole_ext.comparison.standings import LEVEL, Figures, Standings

LEGEND = (
    "Mean ± standard deviation over seeds. ↑ and ↓: better or worse than the best other model, "
    f"or for an ablation than its whole model (paired by user, Holm-corrected p < {LEVEL})."
)
_MARKS = {"better": " ↑", "worse": " ↓", "unclear": ""}
_IN_LATEX = {"±": r"$\pm$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "p <": "$p <$"}


def cells(figures: Figures, digits: int = 4) -> pd.DataFrame:
    means = figures.mean.map(lambda mean: "" if math.isnan(mean) else f"{mean:.{digits}f}")
    deviations = figures.deviation.map(lambda sd: "" if math.isnan(sd) else f" ± {sd:.{digits}f}")
    return means + deviations


def marked_scores(standings: Standings) -> pd.DataFrame:
    table = cells(standings.scores)
    for test in standings.tests.itertuples():
        table.loc[test.model, test.metric] += _MARKS[test.verdict]
    return table


def leaderboard(standings: Standings, style: str) -> str:
    """`style` is `simple`, `github` or `latex_booktabs`."""
    main = standings.scores.mean.columns[0]
    slices = cells(standings.by_target).filter(like=f"{main},", axis=1)
    slices.columns = [name.removeprefix(f"{main}, ").partition(" ")[0] for name in slices]
    seconds = standings.cost.mean.map("{:,.1f}".format).set_axis(["seconds"], axis=1)
    parts = standings.seeds.rename("seeds"), marked_scores(standings), slices, seconds
    table = pd.concat(parts, axis=1).rename_axis("model")
    text = tabulate(table, "keys", style, disable_numparse=True)
    legend = LEGEND + (f" The visited and unvisited columns are {main}." if len(slices.T) else "")
    if style != "latex_booktabs":
        return f"{text}\n\n{legend}\n"
    text = f"% Needs \\usepackage{{booktabs}}.\n{text}\n\n{legend}\n"
    for sign, command in _IN_LATEX.items():
        text = text.replace(sign, command)
    return text
