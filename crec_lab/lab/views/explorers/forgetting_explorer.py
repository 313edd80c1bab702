"""The widget for forgetting curves."""

from collections.abc import Iterable

import numpy as np

from crec_lab.lab.analysis.choosing_runs import teaching_order
from crec_lab.lab.analysis.learning_curves import Quantity, curve
from crec_lab.lab.runs.names import comparable
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.explorers.explorer import (
    Explorer,
    View,
    checkbox,
    dropdown,
    method_ticks,
    ticked_methods,
)
from crec_lab.lab.views.figures.curves import (
    AT_STAGES_ONLY,
    CHANGES,
    METRIC_TITLES,
    plot_accuracy_matrix,
    plot_curve,
)
from crec_lab.lab.views.figures.two_errors import plot_errors

MATRIX, ERRORS = "matrix", "errors"
WHAT_THE_ERRORS_ARE = (
    "For “left dog”, a cat is the wrong category, and the right-hand dog is the wrong object. "
    "If the task is known, only its own categories can be picked."
)
MEAN_OF_POINTS = "The results' {} is the mean of these points, not the last."


def explore_forgetting(runs: Run | Iterable[Run]) -> Explorer:
    """Returns a widget with the `runs`' forgetting curves, accuracy matrices and kinds of error."""
    everything = comparable(runs)
    methods = list(dict.fromkeys(run.method for run in everything))
    ticks = method_ticks(methods, methods)
    quantities = [
        *((f"Task {n}: {task}", n) for n, task in enumerate(everything[0].tasks, start=1)),
        *((title, metric) for metric, title in METRIC_TITLES.items()),
        ("Accuracy matrix", MATRIX),
        ("Two errors: wrong category and wrong object", ERRORS),
    ]
    continual = teaching_order({run.method: run for run in everything})[0]
    is_online = all(run.online for run in everything)

    def draw(
        explorer: Explorer, quantity: Quantity, within_tasks: bool, method: str, **ticked: bool
    ) -> View:
        optional = ["within_tasks", "method", *ticks]
        if quantity == MATRIX:
            explorer.show_only(["method"], optional)
            figure = plot_accuracy_matrix(run for run in everything if run.method == method)
            return View(figure, "Read down a column to follow one task through training.")
        has_probes = (quantity == "LA" or isinstance(quantity, int)) and not is_online
        explorer.show_only([*ticks, "within_tasks"] if has_probes else ticks, optional)
        shown = [run for run in everything if run.method in ticked_methods(ticked)]
        if isinstance(quantity, int) and shown:  # their first may have the tasks in another order
            quantity = shown[0].tasks.index(everything[0].tasks[quantity - 1]) + 1
        if quantity == ERRORS:
            return View(plot_errors(shown), WHAT_THE_ERRORS_ARE)
        notes = [
            MEAN_OF_POINTS.format(quantity) if quantity in AT_STAGES_ONLY else "",
            "Bands span the seeds." if len({run.seed for run in shown}) > 1 else "",
        ]
        figure = plot_curve(shown, quantity, within_tasks and has_probes)
        return View(figure, " ".join(notes), _values(shown, quantity))

    top = {
        "quantity": dropdown("Show", quantities),
        "within_tasks": checkbox("Points within tasks", False),
        "method": dropdown("Method", methods, value=continual),
    }
    return Explorer([top, ticks], draw)


def _values(runs: list[Run], quantity: Quantity) -> list[list[str]]:
    """The curves as numbers, each a mean over its seeds."""
    averaged = [f"Mean: {quantity}"] if quantity in AT_STAGES_ONLY else []
    table = [["After task", *map(str, curve(runs[0], quantity)[0]), *averaged]]
    for method in dict.fromkeys(r.method for r in runs if not r.joint or quantity not in CHANGES):
        seeds = [run for run in runs if run.method == method]
        means = np.mean([curve(run, quantity, False, runs[0])[1] for run in seeds], axis=0)
        if averaged:
            means = np.append(means, np.mean([run.metrics()[str(quantity)] for run in seeds]))
        table.append([method, *("" if np.isnan(mean) else f"{mean:.1f}" for mean in means)])
    return table if len(table) > 1 else []
