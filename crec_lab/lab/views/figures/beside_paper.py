"""Measured LA beside the published one."""

import textwrap
from collections.abc import Iterable

import pandas as pd
from matplotlib.figure import Figure

from crec_lab.lab.views.palette import look_of
from crec_lab.lab.views.picture import FOOTNOTE_CHARACTERS, Picture
from crec_lab.lab.views.style import scaled, styled


@styled
def plot_beside_paper(rows: pd.DataFrame, title: str, notes: Iterable[str]) -> Figure:
    """`rows` has the columns experiment, method, LA, LA_sd and LA_paper."""
    lines = textwrap.wrap(" ".join(notes), FOOTNOTE_CHARACTERS)
    bottom = 0.6 + 0.15 * len(lines)
    count = len(rows) + rows.experiment.nunique()
    left = min(4.0, 0.4 + 0.075 * rows.method.str.len().max())
    figure = Picture(0.7 + bottom + 0.22 * count)
    figure.margins(left, 0.3, 0.7, bottom)
    axes, y, ticks = figure.add_subplot(), 0, {}
    for experiment, group in rows.groupby("experiment", sort=False):
        axes.text(1, y, experiment, va="center", weight="bold", size=scaled(9))
        for row in group.itertuples():
            y = y + 1
            ticks[y] = row.method
            colour = look_of(row.plain_name)[0]
            axes.barh(y, row.LA, 0.7, xerr=row.LA_sd, color=colour, alpha=0.45)
            axes.plot(row.LA_paper, y, "D", color=look_of("joint")[0], markersize=5)
        y += 1
    axes.set_yticks(list(ticks), list(ticks.values()), size=scaled(9))
    axes.set(xlim=(0, 100), ylim=(count - 0.3, -0.7), xlabel="LA (%)")
    axes.grid(axis="x")
    spread = ", ± the standard deviation over them" if rows.LA_sd.notna().any() else ""
    paper = "   ◆: the paper." if rows.LA_paper.notna().any() else ""
    axes.set_title(f"{title}\nBars: the mean over the seeds{spread}.{paper}", y=1)
    figure.footnote(lines, room=len(lines))
    return figure
