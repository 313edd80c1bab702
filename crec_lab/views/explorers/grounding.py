"""The widget for grounding across tasks."""

from collections.abc import Iterable
from contextlib import suppress

import ipywidgets as widgets

from crec_lab._support.errors import InputError
from crec_lab.benchmark import Benchmark
from crec_lab.runs.run import Run
from crec_lab.views.answers import Answers
from crec_lab.views.explorers.explorer import Explorer, View, dropdown, slider
from crec_lab.views.figures.grounding import draw_grounding
from crec_lab.views.figures.reasons import draw_reasons

# Each view, and the controls that only it needs.
VIEWS = {
    "Every task": [],
    "One task at a time": ["after_task", "play"],
    "Why": ["after_task", "play", "method"],
}


def explore_grounding(
    runs: Run | Iterable[Run], *, seed: int | None = None, benchmark: Benchmark | None = None
) -> Explorer:
    """Pick an example or type an expression, and see each checkpoint's box and its reasons."""
    answers = Answers(runs, benchmark, seed)
    filters, last = answers.filters(), len(answers.stages)
    for method in answers.runs:  # now, so that the first typed expression is quick too
        for stage in answers.stages:
            with suppress(InputError):  # without the user's class, the saved answers still show
                answers.model(method, stage)

    def draw(
        explorer: Explorer,
        view: str,
        where: str,
        task: int,
        page: int,
        expression: str,
        after_task: int,
        method: str,
    ) -> View:
        explorer.show_only(VIEWS[view], VIEWS["Why"])
        ids = answers.ids[filters[where] & ((answers.task == task) | (task == 0))]
        if not len(ids):
            return View(None, "No example fits. Choose another filter or task.")
        [example] = explorer.page_of(ids.tolist(), 1)
        typed, caption = (
            expression.strip() or None,
            f"{len(ids):,} examples fit; this is id {example}.",
        )
        if typed:
            words, known = answers.words(example, typed), answers.benchmark.vocabulary.index
            read = " ".join(word if word in known else f"[{word}]" for word in words)
            caption += (
                f" You typed “{typed[:200]}”. The models read: {read} ([ ] is an unknown word)."
            )
        if view == "Why":
            return View(draw_reasons(answers, method, after_task, example, typed), caption)
        return View(
            draw_grounding(answers, example, typed, after_task if VIEWS[view] else None), caption
        )

    tasks = [("any", 0), *((f"{n} {name}", n) for n, name in enumerate(answers.first.tasks, 1))]
    telling = [name for name, mask in filters.items() if name.endswith("kept it") and mask.any()]
    after_task = slider("After task", 1, last, last)
    play = widgets.Play(last, min=1, max=last, interval=1200)
    widgets.link((after_task, "value"), (play, "value"))
    expression = widgets.Text(
        description="Your expression",
        placeholder="type some words, then Enter",
        continuous_update=False,
        layout={"width": "420px"},
    )
    rows = [
        {
            "where": dropdown("Where", filters, value=(telling or ["any example"])[-1]),
            "task": dropdown("Task", tasks),
        },
        {"page": slider("Example", 1, 1, 1), "expression": expression},
        {
            "view": dropdown("Show", VIEWS),
            "method": dropdown("Method", answers.runs, value=list(answers.runs)[-1]),
            "after_task": after_task,
            "play": play,
        },
    ]
    return Explorer(rows, draw)
