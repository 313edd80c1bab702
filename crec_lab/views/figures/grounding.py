"""One image and expression, and the box that each method picks after each task."""

import textwrap
from collections.abc import Iterable

import numpy as np

from crec_lab._support.errors import InputError
from crec_lab.benchmark import Benchmark
from crec_lab.data.boxes import iou
from crec_lab.evaluation import NO_CANDIDATE, is_correct
from crec_lab.runs.run import Run
from crec_lab.views.answers import Answers
from crec_lab.views.figures.sheet import SHEET_WIDTH, Sheet, quoted
from crec_lab.views.style import RIGHT, WRONG, Picture, fixed_style, look_of, short_name

TOP, CAPTION, FOOT = 56, 22, 40  # pixels
ROW_LABEL = 100


def plot_grounding(
    runs: Run | Iterable[Run],
    example: int,
    expression: str | None = None,
    *,
    after_task: int | None = None,
    seed: int | None = None,
    benchmark: Benchmark | None = None,
) -> Picture:
    """Methods as rows and tasks as columns; with `after_task`, that task alone and larger.

    `example` is an id. `expression` replaces its words.
    """
    return draw_grounding(Answers(runs, benchmark, seed), example, expression, after_task)


@fixed_style
def draw_grounding(
    answers: Answers, example: int, expression: str | None, after_task: int | None
) -> Picture:
    answers.words(example, expression)  # refuses a bad id or expression
    if after_task is not None and after_task not in answers.stages:
        raise InputError(f"These runs have tasks 1 to {len(answers.stages)}, not {after_task}.")
    dataset = answers.benchmark.dataset
    item = dataset.examples[example]
    columns = min(3, max(2, len(answers.runs))) if after_task else max(3, len(answers.stages))
    left, heading = (8, 20) if after_task else (ROW_LABEL, 0)
    pitch = (SHEET_WIDTH - left) // columns
    image = dataset.images[item.image]
    height = round((pitch - 8) * min(1, image.height / image.width))

    if after_task:
        places = {(m, after_task): divmod(n, columns) for n, m in enumerate(answers.runs)}
    else:
        places = {
            (method, stage): (row, stage - 1)
            for row, (method, run) in enumerate(answers.runs.items())
            for stage in (answers.stages[-1:] if run.joint else answers.stages)
        }
    top, row_pitch = TOP + (0 if after_task else 36), heading + height + CAPTION
    sheet = Sheet(dataset, top + row_pitch * (1 + max(row for row, _ in places.values())) + FOOT)
    _title(
        sheet, item.text if expression is None else expression, expression is not None, after_task
    )
    if not after_task:
        for stage, task in zip(answers.stages, answers.first.tasks, strict=True):
            name = f"after {'task ' * (columns < 7)}{stage}\n{short_name(task)}"
            sheet.text(left + (stage - 1) * pitch, TOP, name, size=9.5 if columns < 7 else 8)
        for row, (method, run) in enumerate(answers.runs.items()):
            y = top + row * row_pitch + height / 2
            _method_label(sheet, 8, y - 8, "\n".join(textwrap.wrap(method, 9, max_lines=4)), method)
            if run.joint and len(answers.stages) > 2:
                sheet.text(left, y - 8, "trained once, on all tasks together", color="#444444")

    choices = answers.choose(list(places), example, expression)
    for ((method, _), (row, column)), choice in zip(places.items(), choices, strict=True):
        x, y = left + column * pitch, top + row * row_pitch + heading
        if after_task:
            _method_label(sheet, x, y - 18, method[:26], method)
        frame = sheet.photo(item.image, x, y, pitch - 8, height)
        sheet.target(frame.place(dataset.objects.xywh[item.region]))
        label, colour, dashed = mark_pick(answers.benchmark, example, choice, expression is None)
        if choice != NO_CANDIDATE:
            box = frame.place(answers.benchmark.candidates.boxes.xywh[choice]) + [-1, -1, 2, 2]
            sheet.rectangle(box, "white", 1.8)
            sheet.rectangle(box, colour, 1.8, dashed)
        sheet.text(x, y + height + 3, label, color=colour, size=9.5 if columns < 7 else 8)
    sheet.figure.credit(answers.first)
    return sheet.finish()


def mark_pick(
    benchmark: Benchmark, example: int, choice: int, judged: bool
) -> tuple[str, str, bool]:
    """A caption, a colour, and whether to dash the box. A typed expression has no known answer."""
    if choice == NO_CANDIDATE:
        return "✗ no box", WRONG, True
    candidates = benchmark.candidates.boxes
    if not judged:
        return benchmark.dataset.categories[candidates.category[choice]].name, "#332288", False
    overlap = iou(candidates.xywh[choice], benchmark.objects.boxes.xywh[benchmark.targets[example]])
    if is_correct(benchmark, np.array(example), np.array(choice)):
        return f"✓ IoU {overlap:.2f}", RIGHT, False
    return f"✗ IoU {overlap:.2f}", WRONG, True


def _title(sheet: Sheet, text: str, typed: bool, after_task: int | None) -> None:
    when = f", after task {after_task}" if after_task else ""
    sheet.text(8, 6, " ".join(quoted(text, 64, 1)) + when, size=12, weight="bold")
    if typed:
        sheet.text(8, 30, "Dark blue: the pick for your words.   Yellow: the dataset's own target.")
    else:
        sheet.text(
            8,
            30,
            "Yellow: the target.   Solid blue, ✓: a right pick.   Dashed orange, ✗: a wrong pick.",
        )


def _method_label(sheet: Sheet, x: float, y: float, label: str, method: str) -> None:
    sheet.rectangle((x, y + 1, 6, 12), fill=look_of(method)[0])
    sheet.text(x + 10, y, label, weight="bold")
