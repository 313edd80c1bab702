"""The widget for the importance of parameters."""

from collections.abc import Iterable

from crec_lab.benchmark import Benchmark
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.explorers.explorer import Explorer, View, dropdown, slider
from crec_lab.lab.views.figures.importance import VIEWS, Importances
from crec_lab.lab.views.sources import story_order


def explore_importance(
    runs: Run | Iterable[Run], *, seed: int | None = None, benchmark: Benchmark | None = None
) -> Explorer:
    """Importance by layer, the module weights, movement against importance, and transplants."""
    found = Importances(runs, seed, benchmark)
    shown_first = min(story_order(found.runs), key=lambda name: name not in found.importance)
    controls = {
        "view": dropdown("Show", VIEWS),
        "method": dropdown("Method", found.runs, value=shown_first),
        "after_task": slider("After task", 1, len(found.runs[shown_first].tasks), 1),
    }

    def draw(explorer: Explorer, view: str, method: str, after_task: int) -> View:
        shows_all = view == "module weights"
        explorer.show_only([] if shows_all else ["method"], ["method"])
        return View(found.draw(view, shown_first if shows_all else method, after_task))

    return Explorer([controls], draw)
