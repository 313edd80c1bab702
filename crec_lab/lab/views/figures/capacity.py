"""Accuracy against the size of the buffer."""

import re
from collections.abc import Iterable

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.errors import InputError
from crec_lab.lab.runs.names import comparable
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.style import Panel, legend_label, look_of, styled


@styled
def plot_capacity(runs: Iterable[Run], *, ax: Axes | None = None) -> Figure:
    """LA over K, with bands that span the seeds. A method with no buffer is a level line."""
    runs = comparable(runs)
    table = pd.DataFrame(
        [(family_of(run), run.options.get("capacity", 0), run.metrics()["LA"]) for run in runs],
        columns=["method", "K", "LA"],
    )
    sizes = sorted(set(table.K) - {0})
    if len(sizes) < 2:
        raise InputError("Give runs of several capacities, as of [ER(capacity=k) for k in sizes].")
    panel = Panel(ax, 4.2, (0.75, 1.75, 0.2, 1.05))
    axes = panel.axes
    for method, rows in table.groupby("method", sort=False):
        colour, marker = look_of(str(method), table.method)
        by_size, label = rows.groupby("K").LA, legend_label(str(method))
        if rows.K.any():
            axes.plot(by_size.mean(), color=colour, marker=marker, markersize=4.5, label=label)
            axes.fill_between(
                sorted(set(rows.K)), by_size.min(), by_size.max(), color=colour, alpha=0.18, lw=0
            )
        else:
            axes.axhline(rows.LA.mean(), color=colour, linestyle="--", label=label)
    axes.set(xscale="log", xlabel="K, the size of the buffer", ylabel="LA (%)")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()
    axes.grid()
    panel.legend()
    return panel.finish(runs)


def family_of(run: Run) -> str:
    """Its name without the capacity: dmm(capacity=80) becomes dmm."""
    return re.sub(r"\(capacity=\d+\)|\bcapacity=\d+, |, capacity=\d+", "", run.method)
