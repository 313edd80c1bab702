"""A figure that tests an approximation: its prediction beside the measured value."""

from collections.abc import Iterable

import pandas as pd

from crec_lab.lab.views.palette import RIGHT, WRONG
from crec_lab.lab.views.picture import Picture
from crec_lab.lab.views.style import styled


@styled
def plot_approximation(
    rows: Iterable[tuple[str, float, float, float]], xlabel: str, ylabel: str
) -> Picture:
    """Returns a figure with the axes `xlabel` and `ylabel`, and a panel for each title.

    Each of the `rows` is (a title, x, the predicted value, the measured value).
    """
    table = pd.DataFrame(rows, columns=["title", "x", "predicted", "measured"])
    figure = Picture(3.3)
    figure.margins(0.9, 0.15, 0.7, 0.55, wspace=0.45)
    [panels] = figure.subplots(1, table.title.nunique(), squeeze=False)
    for axes, (title, part) in zip(panels, table.groupby("title", sort=False), strict=True):
        axes.plot(part.x, part.predicted, "--", color=WRONG, label="predicted")
        axes.plot(part.x, part.measured, ".-", color=RIGHT, label="measured")
        axes.set(title=title, xlabel=xlabel)
        axes.locator_params(nbins=5)
        axes.grid()
    panels[0].set_ylabel(ylabel)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="upper center", ncols=2)
    return figure
