"""What a curve of an online run shows besides the accuracy."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from crec_lab.lab.analysis.learning_curves import Quantity, curve
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.style import scaled

MIX_HEIGHT = 0.11  # as a share of the axes
SMALLEST_GAP = 5  # points. A smaller dip may be the noise of the sample.


def draw_stream_marks(axes: Axes, runs: list[Run], quantity: Quantity) -> None:
    """Marks a single method's stability gap, and draws the mix of tasks below the curves."""
    lowest, is_sharp = 0, runs[0].settings["blur"] == 0
    if is_sharp and isinstance(quantity, int) and len({run.method for run in runs}) == 1:
        lowest = _mark_gap(axes, runs, quantity)
    bottom = lowest - 0.18 * (103 - lowest)
    ticks = range(lowest, 101, 20 if lowest < 20 else 10)
    middle = bottom + MIX_HEIGHT / 2 * (103 - bottom)
    axes.set_yticks([middle, *ticks], ["mix", *map(str, ticks)])
    axes.set_ylim(bottom, 103)
    if lowest:  # or the start of the curve would cross the mix
        axes.axhspan(bottom, lowest, color=axes.get_facecolor(), zorder=2.1)
    _draw_mix(axes, runs[0])


def _mark_gap(axes: Axes, runs: list[Run], task: int) -> int:
    """Marks a dip after the task, if over half of it is recovered. Returns the lowest tick."""
    probes = [curve(run, task, within_tasks=True) for run in runs]
    at = np.linspace(task, task + 1, 500)
    accuracy = np.mean([np.interp(at, *probe) for probe in probes], axis=0)
    deepest = accuracy.argmin()
    before, low = accuracy[0], accuracy[deepest]
    if before - low < SMALLEST_GAP or accuracy[-1] < (before + low) / 2:
        return 0
    axes.hlines(before, task, task + 1, "#777777", ":")
    label, arrow = f"stability gap: {before - low:.0f} points", {"arrowstyle": "->"}
    axes.annotate(
        label, (at[deepest], low), (25, -30), textcoords="offset points", arrowprops=arrow
    )
    return max(0, 10 * int(low // 10) - 20)


def _draw_mix(axes: Axes, run: Run) -> None:
    trained = [probe["position"] for probe in run.history]
    mix = np.array([probe["mix"] for probe in (run.history[1], *run.history[1:])])
    top, strip = np.zeros(len(mix)), axes.get_xaxis_transform()
    for task, shares in enumerate(mix.T):
        bottom, top = top, top + MIX_HEIGHT * shares
        colour = colormaps["tab10"](task % 10, alpha=0.55)
        area = axes.fill_between(trained, bottom, top, step="pre", color=colour, transform=strip)
        area.set(linewidth=0, zorder=2.2)
        name = f"task {task + 1}" if mix.shape[1] < 7 else str(task + 1)
        axes.text(task + 0.5, MIX_HEIGHT / 2, name, ha="center", va="center", transform=strip)
    key = "each task's share of\nthe arriving examples"
    axes.text(1.01, MIX_HEIGHT / 2, key, va="center", size=scaled(8.5), transform=axes.transAxes)
