"""Forgetting curves and the accuracy matrix."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.errors import InputError, require_choice
from crec_lab.lab.analysis.learning_curves import Quantity, curve
from crec_lab.lab.datasets.tasks import short_name
from crec_lab.lab.runs.names import comparable, name_without
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.captions import legend_label
from crec_lab.lab.views.figures.stream_marks import draw_stream_marks
from crec_lab.lab.views.palette import looks_of
from crec_lab.lab.views.picture import Panel, Picture
from crec_lab.lab.views.style import scaled, styled

CHANGES = ("FWT", "BWT")
AT_STAGES_ONLY = ("AA", *CHANGES)
ORDER_LINES = ("-", (0, (4, 1.5)), "-.", (0, (1, 1)))
LEGEND_WIDTH = 100  # characters; a line and its marker take six
METRIC_TITLES = {
    "LA": "Accuracy on all tasks, pooled (its last point is LA)",
    "AA": "AA: mean accuracy on the tasks learned so far",
    "FWT": "FWT: gain on future tasks over the untrained model",
    "BWT": "BWT: change on earlier tasks since they were learned",
}


@styled
def plot_curve(
    runs: Iterable[Run],
    quantity: Quantity = "LA",
    within_tasks: bool = False,
    *,
    ax: Axes | None = None,
) -> Figure:
    """Returns a figure with a curve over the tasks for each method. Bands span the seeds.

    Args:
        runs: such as the result of `compare`.
        quantity: "LA", "AA", "FWT", "BWT", or a task's number for the accuracy on that task.
        within_tasks: add points inside each task, which are measured on a small sample. Online
            runs always have them.
        ax: your own axes.
    """
    runs = comparable(runs)
    tasks = runs[0].tasks
    _require_quantity(quantity, tasks, within_tasks)
    panel = Panel(ax, 3.6, (0.75, 1.75, 0.3, 1.2))
    axes = panel.axes
    _draw_methods(axes, runs, quantity, within_tasks)
    has_one_order = len(_orders(runs)) == 1
    names = [f"{n}\n{short_name(task) * has_one_order}" for n, task in enumerate(tasks, start=1)]
    axes.set_xticks(
        range(len(tasks) + 1), ["0\nuntrained", *names], size=scaled(9 if len(tasks) < 7 else 7.5)
    )
    dotted = " (dotted: on a sample of each task)" if within_tasks else ""
    axes.set_xlabel(f"After training task{dotted}")
    if streamed := [run for run in runs if run.online and not run.joint]:
        lines = "" if quantity in AT_STAGES_ONLY else " (lines: on a sample of each task)"
        axes.set_xlabel(f"The stream, marked where each task would end without blur{lines}")
        is_one_stream = has_one_order and len({run.settings["blur"] for run in streamed}) == 1
        if quantity not in CHANGES and is_one_stream:
            draw_stream_marks(axes, streamed, quantity)
    axes.set_ylabel("Percentage points" if quantity in CHANGES else "Accuracy (%)")
    axes.set_title(
        METRIC_TITLES.get(str(quantity))
        or f"Accuracy on task{f' {quantity}' * has_one_order}: {tasks[int(quantity) - 1]}",
        y=1,
    )
    if axes.get_legend_handles_labels()[0]:
        if isinstance(quantity, int) and has_one_order:
            axes.fill(
                [], [], color="#808080", alpha=0.2, lw=0, label=f"task {quantity} is\nbeing trained"
            )
        panel.legend()
    else:
        why = f"Joint training learns all tasks at once, so it has no {quantity}."
        axes.text(0.5, 0.6, why, ha="center", transform=axes.transAxes)
    return panel.finish(runs)


@styled
def plot_forgetting(runs: Iterable[Run]) -> Picture:
    """Returns a figure of the `runs`' accuracy as training goes on, with a panel for each task."""
    runs = comparable(runs)
    tasks = runs[0].tasks
    rows = len(tasks) // 3 + 1
    orders = _orders(runs)
    methods = {name_without(run, "task_order") for run in runs} | set(orders) - {""}
    columns = min(6, max(1, LEGEND_WIDTH // (max(map(len, methods)) + 6)))
    legend_height = 0.25 * (1 + (len(methods) - 1) // columns)
    figure = Picture(1.3 + legend_height + 2.1 * rows)
    figure.margins(0.7, 0.15, 0.45 + legend_height, 0.95, hspace=0.35, wspace=0.08)
    panels = figure.subplots(rows, 3, sharey=True).ravel()
    titles: dict[Quantity, str] = {
        n: f"Task {n}: " * (len(orders) == 1) + short_name(task) for n, task in enumerate(tasks, 1)
    }
    titles["LA"] = "All tasks, pooled"
    trained = "The stream, in tasks" if any(run.online for run in runs) else "After training task"
    for position, (axes, quantity) in enumerate(zip(panels, titles, strict=False)):
        _draw_methods(axes, runs, quantity, within_tasks=False)
        axes.set(title=titles[quantity], xticks=range(len(tasks) + 1))
        axes.set_ylabel("Accuracy (%)" if position % 3 == 0 else "")
        axes.set_xlabel(trained if position >= len(titles) - 3 else "")
    for axes in panels[len(titles) :]:
        axes.remove()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="upper center", ncols=columns, columnspacing=1.2
    )
    figure.credit(runs)
    return figure


@styled
def plot_accuracy_matrix(runs: Run | Iterable[Run], *, ax: Axes | None = None) -> Figure:
    """Returns a figure of the accuracy on every task after every task, drawn on `ax` if given.

    The `runs` must be of one method. The figure shows their mean.
    """
    runs = comparable(runs)
    run = runs[0]
    if len({run.method for run in runs}) > 1:
        raise InputError("The matrix shows one method. Pass that method's runs alone.")
    accuracy = np.mean([run.accuracy for run in runs], axis=0)
    names = [f"{n} {short_name(task)}" for n, task in enumerate(run.tasks, start=1)]
    panel = Panel(ax, 3.9, (1.6, 1.2, 0.3, 1.2))
    axes = panel.axes
    cells = axes.pcolormesh(accuracy, cmap="cividis", vmin=0, vmax=100, edgecolors="white")
    if picture := panel.picture:
        room = axes.get_position()
        bar = picture.add_axes((room.x1 + 0.02, room.y0, 0.02, room.height))
        picture.colorbar(cells, bar, label="Accuracy (%)")
        picture.keep_colours(axes)
        picture.keep_colours(bar)
    for (stage, task), value in np.ndenumerate(accuracy):
        just_learned = stage == task + 1 and not run.joint
        axes.text(
            task + 0.5, stage + 0.5, f"[{value:.0f}]" if just_learned else f"{value:.0f}",
            ha="center", va="center", color="black" if value > 55 else "white",
        )  # fmt: skip
    axes.set_xticks(
        np.arange(len(names)) + 0.5,
        [n.replace(" ", "\n") for n in names],
        size=scaled(10 if len(names) < 7 else 7),
    )
    axes.set_yticks(
        np.arange(len(accuracy)) + 0.5, ["untrained", *(["all tasks"] if run.joint else names)]
    )
    axes.set(xlabel="Tested on task", ylabel="After training task", ylim=(len(accuracy), 0))
    axes.set_title(
        f"{run.method}: accuracy (%)" + ("" if run.joint else "; [ ] marks the task just learned"),
        y=1,
    )
    return panel.finish(runs)


def _orders(runs: list[Run]) -> list[str]:
    return list(dict.fromkeys(run.shown.get("task_order", "") for run in runs))


def _draw_methods(axes: Axes, runs: list[Run], quantity: Quantity, within_tasks: bool) -> None:
    """A colour stands for a method, and a style of line for an order of the tasks."""
    is_change, tasks = quantity in CHANGES, len(runs[0].tasks)
    lines = dict(zip(_orders(runs), cycle(ORDER_LINES)))
    looks, listed = looks_of(runs), set()
    for method in dict.fromkeys(run.method for run in runs):
        first, *_ = seeds = [run for run in runs if run.method == method]
        if first.joint and is_change:
            continue
        trained = curve(first, quantity)[0]
        values = np.array([curve(run, quantity, False, runs[0])[1] for run in seeds])
        (colour, marker), line = looks[method], lines[first.shown.get("task_order", "")]
        name = legend_label(name_without(first, "task_order")) + " (upper baseline)" * first.joint
        is_stream = first.online and not first.joint and quantity not in AT_STAGES_ONLY
        style: dict[str, Any] = {"color": colour, "label": "" if name in listed else name}
        listed.add(name)
        if first.joint:
            axes.plot(trained, values.mean(0), linestyle="--" if len(lines) == 1 else line, **style)
        else:
            style |= {"marker": marker, "markersize": 4.5, "linestyle": "" if is_stream else line}
            axes.plot(trained, values.mean(0), **style)
        if is_stream or (within_tasks and not first.joint):
            probes = [curve(run, quantity, True, runs[0]) for run in seeds]
            # Batches differ between seeds, so their probes can lie a step apart.
            fine = np.array([np.interp(probes[0][0], *probe) for probe in probes])
            style = {"linestyle": line} if is_stream else {"linestyle": ":", "marker": "."}
            axes.plot(
                probes[0][0], fine.mean(0), color=colour, markersize=6, linewidth=1.3, **style
            )
            if is_stream:
                trained, values = probes[0][0], fine
        if len(seeds) > 1:
            axes.fill_between(trained, values.min(0), values.max(0), color=colour, alpha=0.18, lw=0)
    for order, line in lines.items() if len(lines) > 1 else []:
        axes.plot([], [], linestyle=line, color=rcParams["text.color"], label=legend_label(order))
    if isinstance(quantity, int) and len(lines) == 1:
        axes.axvspan(quantity - 1, quantity, color="#808080", alpha=0.12, lw=0, zorder=0)
    if is_change:
        axes.axhline(0, color="#777777", linewidth=0.8)
    else:
        axes.set_ylim(0, 103)
    axes.set_xlim(-0.03 * tasks, 1.03 * tasks)
    axes.grid()


def _require_quantity(quantity: Quantity, tasks: list[str], within_tasks: bool) -> None:
    if not isinstance(quantity, int):
        require_choice("metric", quantity, METRIC_TITLES)
    elif not 1 <= quantity <= len(tasks):
        raise InputError(f"These runs have tasks 1 to {len(tasks)}, not {quantity}.")
    if within_tasks and quantity in AT_STAGES_ONLY:
        raise InputError(f"{quantity} exists only at the end of a task. Choose LA or one task.")
