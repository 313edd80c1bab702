"""The two errors: a pick of the wrong category, and the wrong object of the right one."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.errors import InputError
from crec_lab.lab.runs.names import comparable
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.captions import row_label
from crec_lab.lab.views.palette import WRONG
from crec_lab.lab.views.picture import Panel
from crec_lab.lab.views.style import scaled, styled

PARTS = {"wrong category": (WRONG, "white"), "right category, wrong object": ("#F0C987", "black")}
NARROWEST_LABEL = 0.045  # of the axis


@styled
def plot_errors(runs: Run | Iterable[Run], *, ax: Axes | None = None) -> Figure:
    """Returns a figure of the `runs`' two kinds of error, drawn on `ax` if given.

    A pick is of the wrong category, or it is the wrong object of the right category.
    """
    runs = comparable(runs)
    table = pd.DataFrame(map(_errors, runs)).groupby("method", sort=False).mean()
    if table["wrong category"].isna().all():
        raise InputError("These runs did not record the kind of each error. Train them again.")
    panel = Panel(ax, 1.75 + 0.46 * len(table), (1.7, 0.3, 0.5, 1.0))
    axes, rows, left = panel.axes, np.arange(len(table)), np.zeros(len(table))
    widest = max(1, 1.08 * table["all"].max())
    for part, (colour, ink) in PARTS.items():
        widths = table[part].fillna(0).to_numpy()
        bars = axes.barh(rows, widths, 0.5, left, color=colour, label=part)
        labels = [f"{width:.1f}" if width > NARROWEST_LABEL * widest else "" for width in widths]
        axes.bar_label(bars, labels, label_type="center", color=ink, size=scaled(9))
        left = left + widths
    axes.plot(
        table["known"], rows - 0.36, "kv", markersize=6, label="all errors if the task is known"
    )
    for row, known in enumerate(table["known"]):
        if np.isnan(known):
            axes.text(0, row, " not recorded", va="center")
        else:
            axes.text(known, row - 0.39, f"  {known:.1f}", va="center", size=scaled(9))
    axes.set_yticks(rows, [*map(row_label, table.index)])
    axes.set(xlim=(0, widest), ylim=(len(rows) - 0.5, -0.7), ylabel="Method")
    axes.set_xlabel("Errors after the last task (% of all expressions)")
    panel.legend(above=True)
    return panel.finish(runs)


def _errors(run: Run) -> dict[str, str | float]:
    errors, wrong_kind = 100 - run.pooled("accuracy"), run.pooled("wrong_kind")
    parts = dict(zip(PARTS, (wrong_kind, errors - wrong_kind), strict=True))
    return {"method": run.method, "all": errors, "known": 100 - run.pooled("task_known"), **parts}
