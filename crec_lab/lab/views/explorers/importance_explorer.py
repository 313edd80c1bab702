"""The widget for the importance of parameters."""

from collections.abc import Iterable

from crec_lab.benchmark import Benchmark
from crec_lab.lab.analysis.choosing_runs import teaching_order
from crec_lab.lab.analysis.importances import Importances
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.explorers.explorer import Explorer, View, dropdown, slider
from crec_lab.lab.views.figures.importance_plots import VIEWS, draw_importance

CAPTIONS = {
    "movement": "A penalty should keep the important parameters, on the right, from moving.",
    "layers": "The longer a layer's bar, the more the penalty resists a change to that layer.",
    "module weights": "W-IM multiplies each module's penalty by its weight W.",
    "modules": "On the right, one module of the final model is put back as it was just after this "
    "task. A large gain means that the task was forgotten in that module.",
}


def explore_importance(
    runs: Run | Iterable[Run], *, seed: int | None = None, benchmark: Benchmark | None = None
) -> Explorer:
    """Returns a widget that shows which parameters a penalty protects, and how far they moved.

    It takes the `runs` with one `seed`. `benchmark` is needed only if their data has moved.
    """
    found = Importances(runs, seed, benchmark)
    shown_first = min(teaching_order(found.runs), key=lambda name: name not in found.importance)
    controls = {
        "view": dropdown("Show", VIEWS),
        "method": dropdown("Method", found.runs, value=shown_first),
        "after_task": slider("After task", 1, len(found.runs[shown_first].tasks), 1),
    }

    def draw(explorer: Explorer, view: str, method: str, after_task: int) -> View:
        shows_all = view == "module weights"
        explorer.show_only([] if shows_all else ["method"], ["method"])
        figure = draw_importance(found, view, shown_first if shows_all else method, after_task)
        return View(figure, CAPTIONS[view])

    return Explorer([controls], draw)
