"""The widget for forgetting curves."""

from collections.abc import Iterable

from crec_lab.runs.names import comparable
from crec_lab.runs.run import Run
from crec_lab.views.explorers.explorer import Explorer, View, checkbox, dropdown
from crec_lab.views.figures.curves import METRIC_TITLES, Quantity, plot_accuracy_matrix, plot_curve
from crec_lab.views.figures.errors import plot_errors

MATRIX, ERRORS = "matrix", "errors"
WHAT_THE_ERRORS_ARE = (
    "For “left dog”, a cat is the wrong kind, and the right-hand dog is the wrong one. "
    "If the task is known, only its own categories can be picked."
)


def explore_forgetting(runs: Run | Iterable[Run]) -> Explorer:
    """Curves of one task or metric for the ticked methods, or one method's accuracy matrix."""
    everything = comparable(runs)
    methods = list(dict.fromkeys(run.method for run in everything))
    ticks = {f"show {method}": checkbox(method, True) for method in methods}
    quantities = [
        *((f"Task {n}: {task}", n) for n, task in enumerate(everything[0].tasks, start=1)),
        *((title, metric) for metric, title in METRIC_TITLES.items()),
        ("Accuracy matrix", MATRIX),
        ("Two errors: wrong kind and wrong one", ERRORS),
    ]
    continual = next((run.method for run in everything if not run.joint), methods[0])

    def draw(
        explorer: Explorer, quantity: Quantity, within_tasks: bool, method: str, **ticked: bool
    ) -> View:
        optional = ["within_tasks", "method", *ticks]
        if quantity == MATRIX:
            explorer.show_only(["method"], optional)
            figure = plot_accuracy_matrix(run for run in everything if run.method == method)
            return View(figure, "Read down a column to follow one task through training.")
        has_probes = quantity == "LA" or isinstance(quantity, int)
        explorer.show_only([*ticks, *["within_tasks"] * has_probes], optional)
        shown = [run for run in everything if ticked[f"show {run.method}"]]
        if not shown:
            return View(None, "Tick at least one method.")
        if quantity == ERRORS:
            return View(plot_errors(shown), WHAT_THE_ERRORS_ARE)
        notes = [
            "The task is being trained in the grey stretch." * isinstance(quantity, int),
            "Bands span the seeds." * (len({run.seed for run in shown}) > 1),
        ]
        return View(plot_curve(shown, quantity, within_tasks and has_probes), " ".join(notes))

    top = {
        "quantity": dropdown("Show", quantities),
        "within_tasks": checkbox("Points within tasks", False),
        "method": dropdown("Method", methods, value=continual),
    }
    return Explorer([top, ticks], draw)
