"""The widget for buffers."""

from collections.abc import Iterable

import pandas as pd

from crec_lab.benchmark import Benchmark
from crec_lab.lab.analysis.buffer_history import AS_TRAINED, RULES, BufferHistory, keeps_buffer
from crec_lab.lab.analysis.choosing_runs import one_seed, teaching_order
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.explorers.explorer import Explorer, View, dropdown, slider
from crec_lab.lab.views.figures.buffer_plots import CHARTS, GALLERIES, PAGE, draw_gallery
from crec_lab.methods.nem import NEM

VIEWS = tuple((view, view) for view in (*GALLERIES, *CHARTS))
VIEWS_WITHOUT_A_RULE = (*VIEWS[: len(GALLERIES)], ("by task", "quotas"), ("coverage", "coverage"))


def explore_buffer(
    runs: Run | Iterable[Run], *, seed: int | None = None, benchmark: Benchmark | None = None
) -> Explorer:
    """Returns a widget that shows what each buffer held, and what another rule would have kept.

    It takes the `runs` with one `seed`. `benchmark` is needed only if their data has moved.
    """
    by_method = one_seed(runs, seed)
    histories = {
        name: BufferHistory(run, benchmark) for name, run in by_method.items() if keeps_buffer(run)
    }
    order = teaching_order(by_method)
    scoring = [name for name in order if name in histories and histories[name].has_scores]
    shown_first = [*scoring, *histories, *order][0]
    capacity = histories[shown_first].capacity if histories else 1

    def draw(
        explorer: Explorer,
        method: str,
        view: str,
        after_task: int,
        rule: str,
        capacity: int,
        page: int,
    ) -> View:
        if method not in histories:
            return View(None, f"{method} keeps no buffer of examples.")
        has_rule, menu = histories[method].has_rule, explorer.controls["view"]
        views = VIEWS if has_rule else VIEWS_WITHOUT_A_RULE
        if menu.options != views:
            menu.options = views
            menu.value = view = view if view in dict(views).values() else GALLERIES[0]
        rule = rule if has_rule else AS_TRAINED
        shown = {"page": view in GALLERIES, "rule": has_rule, "capacity": rule in RULES}
        explorer.show_only(filter(shown.get, shown), shown)
        table = histories[method].table(after_task, rule, capacity if rule in RULES else None)
        caption = ", ".join(f"{table[kind].sum()} {kind}" for kind in GALLERIES) + "."
        if rule in RULES:
            caption += (
                f" This is what {rule} would pick from {method}'s checkpoints, without retraining."
            )
        if table.attrs["by_scores"] and view not in ("quotas", "coverage"):
            caption += _on_ties(table, RULES.get(rule), by_method[method])
        if view in CHARTS:
            return View(CHARTS[view](histories[method], table), caption)
        page = explorer.limit("page", -(-int(table[view].sum()) // PAGE))
        return View(draw_gallery(histories[method], table, view, page), caption)

    rows = [
        {
            "method": dropdown("Method", by_method, value=shown_first),
            "view": dropdown("Show", VIEWS),
            "after_task": slider("After task", 1, len(by_method[shown_first].tasks), 1),
        },
        {
            "rule": dropdown("Rule", [AS_TRAINED, *RULES]),
            "capacity": slider("K", 1, max(400, 2 * capacity), capacity),
            "page": slider("Page", 1, 1, 1),
        },
    ]
    return Explorer(rows, draw)


def _on_ties(table: pd.DataFrame, rule: NEM | None, run: Run) -> str:
    options, tied = vars(rule) if rule else run.options, table.score == 0
    if options.get("selection") == "random" or not (tied & table.stored).any():
        return ""
    decides = "the larger w_sub" if options.get("ties") == "weight" else "a random draw"
    return f" {tied.mean():.0%} of the examples so far tie at a score of 0, and {decides} decides."
