"""Each seed's result, to judge whether a difference between methods is real."""

from collections.abc import Iterable

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.errors import require_choice
from crec_lab.lab.runs.names import comparable
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.captions import row_label
from crec_lab.lab.views.palette import looks_of
from crec_lab.lab.views.picture import Panel
from crec_lab.lab.views.style import styled


@styled
def plot_spread(runs: Iterable[Run], metric: str = "LA", *, ax: Axes | None = None) -> Figure:
    """Returns a figure of one `metric`, with a bar for each method and a dot for each run.

    `runs` are such as the result of `compare`. `ax` is your own axes.
    """
    runs = comparable(runs)
    require_choice("metric", metric, {name: None for run in runs for name in run.metrics()})
    table = pd.DataFrame({"method": run.method, **run.metrics()} for run in runs)
    table = table.dropna(subset=metric)
    colours = {method: looks_of(runs)[method][0] for method in dict.fromkeys(table.method)}
    panel = Panel(ax, 1.3 + 0.36 * len(colours), (1.7, 0.7, 0.2, 1.0))
    axes = panel.axes
    shared = {
        "data": table,
        "x": metric,
        "y": "method",
        "hue": "method",
        "palette": colours,
        "ax": axes,
    }
    sns.barplot(**shared, errorbar=None, alpha=0.35, saturation=1)
    sns.stripplot(**shared, jitter=False, size=7)
    for row, mean in enumerate(table.groupby("method", sort=False)[metric].mean()):
        axes.text(1.01, row, f"{mean:.1f}", va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(range(len(colours)), [*map(row_label, colours)])
    axes.set(
        xlabel=f"{metric} (%); bar: the mean, dots: the seeds",
        ylabel="Method",
    )
    return panel.finish(runs)
