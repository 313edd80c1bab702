"""The widget for buffers."""

from collections.abc import Iterable

import pandas as pd

from crec_lab.benchmark import Benchmark
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.explorers.explorer import Explorer, View, dropdown, slider
from crec_lab.lab.views.figures.buffer import CHARTS, GALLERIES, PAGE, draw_gallery
from crec_lab.lab.views.memories import AS_TRAINED, RULES, Memories, keeps_buffer
from crec_lab.lab.views.sources import one_seed, story_order
from crec_lab.methods.nem import NEM

VIEWS = tuple((view, view) for view in (*GALLERIES, *CHARTS))
VIEWS_WITHOUT_A_RULE = (*VIEWS[: len(GALLERIES)], ("by task", "quotas"), ("coverage", "coverage"))


def explore_buffer(
    runs: Run | Iterable[Run], *, seed: int | None = None, benchmark: Benchmark | None = None
) -> Explorer:
    """What was stored after each task, and what another rule or capacity would have stored."""
    by_method = one_seed(runs, seed)
    memories = {
        name: Memories(run, benchmark) for name, run in by_method.items() if keeps_buffer(run)
    }
    story = story_order(by_method)
    scoring = [name for name in story if name in memories and memories[name].has_scores]
    shown_first = [*scoring, *memories, *story][0]
    capacity = memories[shown_first].capacity if memories else 1

    def draw(
        explorer: Explorer,
        method: str,
        view: str,
        after_task: int,
        rule: str,
        capacity: int,
        page: int,
    ) -> View:
        if method not in memories:
            return View(None, f"{method} keeps no buffer of examples.")
        has_rule, menu = memories[method].has_rule, explorer.controls["view"]
        views = VIEWS if has_rule else VIEWS_WITHOUT_A_RULE
        if menu.options != views:
            menu.options = views
            menu.value = view = view if view in dict(views).values() else GALLERIES[0]
        rule = rule if has_rule else AS_TRAINED
        shown = {"page": view in GALLERIES, "rule": has_rule, "capacity": rule in RULES}
        explorer.show_only(filter(shown.get, shown), shown)
        table = memories[method].table(after_task, rule, capacity if rule in RULES else None)
        caption = ", ".join(f"{table[kind].sum()} {kind}" for kind in GALLERIES) + "."
        if rule in RULES:
            caption += (
                f" This is what {rule} would pick from {method}'s checkpoints, without retraining."
            )
        if table.attrs["by_scores"] and view not in ("quotas", "coverage"):
            caption += _on_ties(table, RULES.get(rule), by_method[method])
        if view in CHARTS:
            return View(CHARTS[view](memories[method], table), caption)
        rows = explorer.page_of(table[view].to_numpy().nonzero()[0].tolist(), PAGE)
        return View(draw_gallery(memories[method], table.iloc[rows]), caption)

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
