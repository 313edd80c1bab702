"""The widget for grounding across tasks."""

from collections.abc import Iterable
from contextlib import suppress

import ipywidgets as widgets

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError
from crec_lab.lab.analysis.predictions import CheckpointPredictions, note_on_cut, note_on_unknown
from crec_lab.lab.datasets.tasks import short_name
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.explorers.explorer import (
    Explorer,
    View,
    bands_of_five,
    dropdown,
    method_ticks,
    slider,
    text,
    ticked_methods,
)
from crec_lab.lab.views.figures.grounding_plots import draw_grounding
from crec_lab.lab.views.figures.reasons import draw_reasons

# Each view, and the controls that only it needs.
VIEWS = {
    "Task by task": ["band"],
    "One task at a time": ["after_task", "play"],
    "Why": ["after_task", "play", "method"],
}


def explore_grounding(
    runs: Run | Iterable[Run], *, seed: int | None = None, benchmark: Benchmark | None = None
) -> Explorer:
    """Returns a widget that shows the box that each method picks after each task, and why.

    It takes the `runs` with one `seed`. `benchmark` is needed only if their data has moved.
    """
    answers = CheckpointPredictions(runs, benchmark, seed)
    filters, last = answers.filters(), len(answers.stages)
    for method in answers.runs:  # now, so that the first typed expression is quick too
        for stage in answers.stages:
            with suppress(InputError):  # without the user's class, the saved answers still show
                answers.model(method, stage)

    ticks = method_ticks(answers.order, answers.order[:2])
    optional = ["band", *VIEWS["Why"], *ticks]

    def draw(
        explorer: Explorer,
        view: str,
        where: str,
        task: int,
        page: int,
        expression: str,
        after_task: int,
        method: str,
        band: tuple[int, ...],
        **ticked: bool,
    ) -> View:
        explorer.show_only(VIEWS[view] if view == "Why" else [*VIEWS[view], *ticks], optional)
        methods = [method] if view == "Why" else ticked_methods(ticked)
        ids = answers.ids[filters[where] & ((answers.task == task) | (task == 0))]
        if not len(ids):
            return View(None, "No example fits. Choose another filter or task.")
        [example] = explorer.page_of(ids.tolist(), 1)
        typed = expression.strip() or None
        caption = f"{len(ids):,} examples fit “{where}”; this is id {example}."
        if typed:
            vocabulary = answers.benchmark.vocabulary
            unknown = [w for w in answers.words(example, typed) if w not in vocabulary.index]
            has_match = any(answers.model(name, last).reads_text_vectors for name in methods)
            caption += f" You typed “{typed[:200]}”; empty the field to go back."
            caption += f" {note_on_unknown(unknown, has_match)}".rstrip()
            caption += f" {note_on_cut(vocabulary.unread(typed))}".rstrip()
        if view == "Why":
            if expert := answers.expert(method, after_task, example, typed):
                caption += (
                    f" The words choose {expert}. The subject's bar is the latest expert's, and "
                    "“added” is what the choice changes."
                )
            return View(draw_reasons(answers, method, after_task, example, typed), caption)
        own = int(answers.task[answers.ids == example][0])
        stages = band or sorted({own, last})
        stage = after_task if view == "One task at a time" else None
        return View(draw_grounding(answers, example, typed, stage, methods, stages), caption)

    tasks = [
        ("any", 0),
        *((f"{n} {short_name(t)}", n) for n, t in enumerate(answers.first.tasks, 1)),
    ]
    stories = (f"{answers.floor} forgot it, {method} kept it" for method in answers.order)
    telling = next((name for name in stories if name in filters and filters[name].any()), None)
    after_task = slider("After task", 1, last, last)
    play = widgets.Play(last, min=1, max=last, interval=1200)
    widgets.link((after_task, "value"), (play, "value"))
    rows = [
        {
            "where": dropdown("Where", filters, value=telling or "any example"),
            "task": dropdown("Task", tasks),
            "page": slider("Example", 1, 1, 1),
        },
        {
            "view": dropdown("Show", VIEWS),
            "band": dropdown("After tasks", [("its own and the last", ()), *bands_of_five(last)]),
            "method": dropdown("Method", answers.runs, value=answers.floor),
            "after_task": after_task,
            "play": play,
        },
        {"expression": text("Your expression", "type some words, then Enter"), **ticks},
    ]
    return Explorer(rows, draw)
