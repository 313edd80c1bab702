"""Each seed's result, to judge whether a difference between methods is real."""

from collections.abc import Iterable

import seaborn as sns

from crec_lab._support.errors import require_choice
from crec_lab.experiments.tables import METRICS, comparable, results_table
from crec_lab.runs.run import Run
from crec_lab.views.style import Picture, look_of, styled


@styled
def plot_spread(runs: Iterable[Run], metric: str = "LA") -> Picture:
    """A bar for each method's mean, and a dot for each of its seeds."""
    require_choice("metric", metric, METRICS)
    runs = comparable(runs)
    table = results_table(runs).dropna(subset=metric)
    colours = {method: look_of(method)[0] for method in table.method}
    figure = Picture(1.3 + 0.36 * len(colours))
    figure.margins(1.5, 0.7, 0.2, 1.0)
    axes = figure.subplots()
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
    axes.set(
        xlabel=f"{metric} (%): the bar and the number are the mean, each dot a seed",
        ylabel="Method",
    )
    figure.credit(runs[0])
    return figure
