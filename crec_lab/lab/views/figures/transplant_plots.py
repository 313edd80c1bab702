"""What each module has to do with forgetting."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.benchmark import Benchmark
from crec_lab.lab.analysis.transplants import PARTS, transplants
from crec_lab.lab.datasets.tasks import short_name
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.palette import MODULE_COLOURS, NEUTRAL
from crec_lab.lab.views.picture import Panel, Picture
from crec_lab.lab.views.style import scaled, styled


@styled
def plot_transplants(
    run: Run | pd.DataFrame, *, benchmark: Benchmark | None = None, ax: Axes | None = None
) -> Figure:
    """Returns a figure of the table of `transplants`, drawn on `ax` if given.

    `run` is a run, or such a table. `benchmark` is needed only if the run's data has moved.
    """
    table = run if isinstance(run, pd.DataFrame) else transplants(run, benchmark=benchmark)
    table = table.round()  # first, so that each change is that of the numbers on show
    gains = (table - table.loc["nothing"]).to_numpy()
    reach, is_wide = max(1, abs(gains).max()), table.shape[1] > 6
    panel = Panel(ax, 4.4, (1.2, 0.3, 0.6, 1.25))
    axes = panel.axes
    axes.pcolormesh(gains, cmap="RdBu", vmin=-reach, vmax=reach, edgecolors="white")
    for (row, task), gain in np.ndenumerate(gains):
        text = f"{table.iat[row, task]:.0f}" + (f" ({round(gain):+})" if round(gain) else "")
        style = {"color": "white" if abs(gain) > 0.6 * reach else "black", "va": "center"}
        axes.text(
            task + 0.5, row + 0.5, text, style, ha="center", size=scaled(8 if is_wide else 10)
        )
    names = [f"{n}\n{short_name(task)}" for n, task in enumerate(table.columns, start=1)]
    axes.set_xticks(np.arange(len(names)) + 0.5, names, size=scaled(8 if is_wide else 10))
    axes.set_yticks(np.arange(len(table)) + 0.5, table.index)
    axes.set(xlabel="Tested on task", ylabel="Put back", ylim=(len(table), 0))
    whose = "The" if isinstance(run, pd.DataFrame) else f"{run.method[:30]}: the"
    title = "final model's accuracy (%), with one part\nput back as it was just after that task"
    axes.set_title(f"{whose} {title}", y=1)
    return panel.finish(None if isinstance(run, pd.DataFrame) else run)


@styled
def draw_modules(
    run: Run,
    stage: int,
    moved: Mapping[str, float],
    weights: Mapping[str, float],
    table: pd.DataFrame,
) -> Picture:
    """Side by side: how far each module moved, W-IM's weight for it, and its transplant."""
    gains = table.iloc[:, stage - 1] - table.iloc[0, stage - 1]
    panels = [
        (
            moved,
            "{:.3f}",
            "How far it moved\nin the later tasks",
            "Mean |Δθ| of trained parameters",
        ),
        (weights, "{:.2f}", "W-IM's weight\nfor its penalty", "W; only W-IM and DMM apply it"),
        (
            gains,
            "{:+.1f}",
            f"Gain if it is put back as\nit was after task {stage}",
            f"Points on task {stage}",
        ),
    ]
    figure = Picture(3.9)
    figure.margins(0.9, 0.2, 1.0, 1.05, wspace=0.12)
    colours = [MODULE_COLOURS.get(part, NEUTRAL) for part in PARTS]
    for axes, (values, number, title, label) in zip(
        figure.subplots(1, 3, sharey=True), panels, strict=True
    ):
        widths = [values[part] for part in PARTS]
        axes.barh(PARTS, widths, color=colours)
        for row, width in enumerate(widths):
            axes.text(max(width, 0), row, f" {number.format(width)}", va="center")
        low, high = min(0, *widths), max(1e-3, *widths)
        axes.set(xlim=(1.05 * low, high + 0.35 * (high - low)), ylim=(len(PARTS) - 0.4, -0.6))
        axes.set(title=title, xlabel=label)
        axes.locator_params("x", nbins=3)
    name = short_name(run.tasks[stage - 1])
    figure.suptitle(f"{run.method[:30]}: each module after task {stage} ({name})", size=scaled(11))
    figure.credit(run)
    return figure
