"""Each method's difference from a baseline, with its interval."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.errors import InputError, require_choice
from crec_lab.lab.analysis.differences import describe_intervals, differences
from crec_lab.lab.experiments.tables import interval_as_text
from crec_lab.lab.runs.names import comparable, name_without
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.captions import row_label
from crec_lab.lab.views.palette import looks_of
from crec_lab.lab.views.picture import Panel
from crec_lab.lab.views.style import scaled, styled

KINDS = {
    "joint": "all tasks at once",
    "first-task": "stops after task 1",
    "finetune": "no memory",
    "mas": "a penalty",
    "ewc": "a penalty",
    "gdumb": "only a buffer",
    "dmm": "a penalty and replay",
    "er": "plain replay",
    "closed-form": "a linear model",
    "m-em-random": "random buffer",
}
FILLED = "A filled dot's interval excludes zero."
MEANINGS = {"LA": "last accuracy", "LA_macro": "mean of the tasks' last accuracies"}


@styled
def plot_differences(
    runs: Iterable[Run],
    baseline: str | Sequence[str] = "finetune",
    metric: str = "LA",
    *,
    methods: Sequence[str] = (),
    names: Mapping[str, str] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Returns a figure of what `differences` gives for the `runs`, `baseline` and `metric`.

    Each baseline and each order of the tasks has its own rows. `methods` limits the rows to
    those methods. `names` replaces the names of methods and orders, as in {"dmm tuned": "DMM"}.
    `ax` is your own axes, which get no footnote.
    """
    runs = comparable(runs)
    table = differences(runs, baseline, metric)
    if methods:
        named = {name_without(run, "task_order"): run.name for run in runs}
        for method in methods:
            require_choice("method", method, dict.fromkeys([*named.values(), *named]))
        table = table[table.method.isin(methods) | table.method.map(named).isin(methods)]
    if table.empty:
        raise InputError("There is only the baseline. Pass the runs of another method too.")
    looks = looks_of(runs)
    colours = {name_without(run, "task_order"): looks[run.method][0] for run in runs}
    table = table.assign(colour=table.method.map(colours)).replace(dict(names or {}))
    table["heading"] = [
        f"Against {explained(row.baseline)}" + (f", with {row.order}" if row.order else "")
        for row in table.itertuples()
    ]
    panel = draw_intervals(table, metric, ax)
    return panel.finish(runs, note=f"{describe_intervals(table)} {FILLED}")


def draw_intervals(table: pd.DataFrame, metric: str, ax: Axes | None) -> Panel:
    """`table` has the columns heading, method, colour, difference, low and high."""
    heading_lines = sum(1.3 + 0.7 * heading.count("\n") for heading in table.heading.unique())
    panel = Panel(ax, 1.3 + 0.27 * (len(table) + heading_lines), (2.45, 1.9, 0.15, 1.0))
    axes, y, ticks = panel.axes, 0.0, {}
    axes.axvline(0, color=rcParams["text.color"], linewidth=1.2)
    for heading, rows in table.groupby("heading", sort=False):
        ground = {"color": axes.get_facecolor(), "pad": 1}
        beside = axes.get_yaxis_transform()
        axes.text(0.01, y - 0.3, heading, va="top", weight="bold", transform=beside, bbox=ground)
        y += 0.7 * heading.count("\n")
        for row in rows.itertuples():
            y += 1
            ticks[y] = explained(row.method) if row.method in KINDS else row_label(row.method)
            _draw_interval(axes, y, row)
        y += 1.3
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set(
        ylim=(y - 0.6, -0.7),
        xlabel=f"Difference in the {MEANINGS[metric]} ({metric}), in points",
    )
    axes.grid(axis="x", color="#808080", alpha=0.2)
    return panel


def explained(method: str) -> str:
    return f"{method} ({KINDS[method]})" if method in KINDS else method


def _draw_interval(axes: Axes, y: float, row: pd.Series) -> None:
    """A published figure has no interval, and gets a cross."""
    is_clear, has_interval = row.low > 0 or row.high < 0, pd.notna(row.low)
    look = {
        "color": row.colour,
        "markerfacecolor": row.colour if is_clear else axes.get_facecolor(),
    }
    axes.plot([row.low, row.high], [y, y], color=row.colour, linewidth=2)
    axes.plot(row.difference, y, "o" if has_interval else "x", markersize=7, **look)
    text = (interval_as_text(row) if has_interval else f"{row.difference:+.1f}").replace("-", "−")
    axes.text(1.02, y, text, va="center", size=scaled(9.5), transform=axes.get_yaxis_transform())
