"""One image and expression, and the box that each method picks after each task."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from crec_lab.benchmark import Benchmark
from crec_lab.data.boxes import iou
from crec_lab.errors import InputError
from crec_lab.evaluation import NO_CANDIDATE, is_correct
from crec_lab.lab.analysis.predictions import CheckpointPredictions
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.captions import cut
from crec_lab.lab.views.figures.collage import example_title, thumbnail
from crec_lab.lab.views.figures.strip import (
    MOST_ROWS,
    Pick,
    Picks,
    methods_across,
    numbered_across,
    tasks_across,
)
from crec_lab.lab.views.palette import PICKED, RIGHT, WRONG
from crec_lab.lab.views.picture import Picture
from crec_lab.lab.views.style import fixed_style

JUDGED = "Yellow: the target.   Solid blue, ✓: a right pick.   Dashed orange, ✗: a wrong pick."
TYPED = "Purple: the pick for your words. The dataset has no answer to judge it by."


def plot_grounding(
    runs: Run | Iterable[Run],
    example: int,
    expression: str | None = None,
    *,
    after_task: int | None = None,
    seed: int | None = None,
    benchmark: Benchmark | None = None,
) -> Picture:
    """Returns a figure of the box that each method picks for one example, after each task.

    Args:
        runs: such as the result of `compare`.
        example: the example's id.
        expression: your own words, in place of the example's.
        after_task: show only this task, and larger.
        seed: by default the one that most methods have.
        benchmark: needed only if the runs' data has moved.
    """
    return draw_grounding(
        CheckpointPredictions(runs, benchmark, seed), example, expression, after_task
    )


@fixed_style
def draw_grounding(
    answers: CheckpointPredictions,
    example: int,
    expression: str | None,
    after_task: int | None,
    methods: Sequence[str] = (),
    stages: Sequence[int] = (),
) -> Picture:
    """`methods` and `stages` are an explorer's choice of what is shown."""
    answers.words(example, expression)  # refuses a bad id or expression
    if after_task is not None and after_task not in answers.stages:
        raise InputError(f"These runs have tasks 1 to {len(answers.stages)}, not {after_task}.")
    dataset, stages = (
        answers.benchmark.dataset,
        [after_task] if after_task else stages or answers.stages,
    )
    across = numbered_across if len(methods) > MOST_ROWS else tasks_across
    item, methods = dataset.examples[example], methods or list(answers.runs)
    cells = [(method, stage) for method in methods for stage in stages]
    picks: Picks = {method: {} for method in methods}
    for (method, stage), choice in zip(
        cells, answers.choose(cells, example, expression), strict=True
    ):
        pick = mark_pick(answers.benchmark, example, choice, expression is None)
        pick = pick._replace(note=answers.expert(method, stage, example, expression))
        stage = 0 if answers.runs[method].joint and not after_task else stage
        picks[method][stage] = pick
    photo = partial(thumbnail, dataset, item.image)
    target = dataset.objects.xywh[item.region] if expression is None else None
    if after_task:
        collage = methods_across({m: row[after_task] for m, row in picks.items()}, photo, target)
    else:
        collage = across(picks, answers.first.tasks, photo, target)

    when = f", after task {after_task}" if after_task else ""
    collage.text(
        8, 5, example_title(answers.benchmark, example, expression) + when, size=12, weight="bold"
    )
    collage.text(8, 27, JUDGED if expression is None else TYPED)
    collage.figure.credit(answers.runs[method] for method in methods)
    return collage.finish()


def mark_pick(benchmark: Benchmark, example: int, choice: int, judged: bool) -> Pick:
    """A typed expression has no known answer, so it is not judged."""
    if choice == NO_CANDIDATE:
        return Pick(None, "✗ no box", WRONG, True)
    candidates = benchmark.candidates.boxes
    box, kind = candidates.xywh[choice], benchmark.dataset.categories[candidates.category[choice]]
    if not judged:
        return Pick(box, kind.name, PICKED)
    overlap = iou(box, benchmark.objects.boxes.xywh[benchmark.targets[example]])
    if is_correct(benchmark, np.array(example), np.array(choice)):
        return Pick(box, f"✓ IoU {overlap:.2f}", RIGHT)
    return Pick(box, f"✗ IoU {overlap:.2f} {cut(kind.name, 10)}", WRONG, True)
