"""Accuracy against the size of the buffer."""

from collections.abc import Iterable

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.errors import InputError
from crec_lab.lab.runs.names import comparable, name_without
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.captions import legend_label
from crec_lab.lab.views.palette import look_of
from crec_lab.lab.views.picture import Panel
from crec_lab.lab.views.style import styled


@styled
def plot_capacity(runs: Iterable[Run], *, ax: Axes | None = None) -> Figure:
    """Returns a figure of the `runs`' LA against the size of their buffer, drawn on `ax` if given.

    Bands span the seeds. A method without a buffer is a level line.
    """
    runs = comparable(runs)
    table = pd.DataFrame(
        [
            (name_without(run, "capacity"), run.options.get("capacity", 0), run.metrics()["LA"])
            for run in runs
        ],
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
