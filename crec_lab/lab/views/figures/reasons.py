"""Why one checkpoint picks the box that it picks."""

import math
from itertools import compress

import numpy as np
from matplotlib.axes import Axes

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError
from crec_lab.evaluation import is_correct
from crec_lab.lab.analysis.choosing_runs import require_stage
from crec_lab.lab.analysis.predictions import CheckpointPredictions
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.captions import cut
from crec_lab.lab.views.figures.collage import Collage, Frame, example_title, thumbnail
from crec_lab.lab.views.palette import MODULE_COLOURS, NEUTRAL, PICKED, TARGET
from crec_lab.lab.views.picture import Picture
from crec_lab.lab.views.style import fixed_style
from crec_lab.models.backbone import MODULES, Output

SHOWN_CANDIDATES = 5
HEIGHT = 490  # pixels
PART_COLOURS = MODULE_COLOURS | {"match": "#DDAA33"}
WITHOUT_ATTENTION = (
    "This backbone reads the whole expression as one vector, so it has no attention on words.\n"
    "“added” is what training has changed in the score."
)
MATCH = (
    "“match” is the pretrained model's own score for the words and the box. It is never trained."
)


def plot_reasons(
    run: Run,
    example: int,
    expression: str | None = None,
    *,
    after_task: int = -1,
    benchmark: Benchmark | None = None,
) -> Picture:
    """Returns a figure of why a model picks its box: its attention, weights and scores.

    `run`, `example`, `expression`, `after_task` and `benchmark` are as in `plot_grounding`. By
    default the model is the last.
    """
    answers = CheckpointPredictions(run, benchmark, None)
    return draw_reasons(answers, run.method, require_stage(run, after_task), example, expression)


@fixed_style
def draw_reasons(
    answers: CheckpointPredictions, method: str, stage: int, example: int, expression: str | None
) -> Picture:
    benchmark, words = answers.benchmark, answers.words(example, expression)
    outputs, candidates = answers.ask([answers.model(method, stage)], example, expression)
    if not outputs:
        raise InputError("Nothing was detected in this image, so there is nothing to choose from.")
    [output], item, boxes = outputs, benchmark.dataset.examples[example], benchmark.candidates.boxes
    attends = output.modules and None not in (output.module_weights, output.word_attention)
    if not attends and output.match is None:
        raise InputError(f"{method}'s backbone gives no attention, so it has no reasons to show.")
    best = output.score.argsort(descending=True, stable=True)[:SHOWN_CANDIDATES].numpy()

    collage = Collage(HEIGHT)
    collage.text(8, 6, example_title(benchmark, example, expression), size=12, weight="bold")
    when = "" if answers.runs[method].joint else f" after task {stage}"
    collage.method_label(8, 27, cut(method, 70) + when, method)
    known = benchmark.vocabulary.index
    read = [word if word in known else f"[{word}]" for word in words]
    frame = collage.photo(thumbnail(benchmark.dataset, item.image, 380, 216), 8, 184)
    legend = "Purple: the pick."
    if not attends:
        collage.text(8, 90, WITHOUT_ATTENTION)
    else:
        _word_attention(collage, output, read)
        if len(cells := output.modules[0].attention[best[0]].numpy()) > 1:
            _subject_attention(collage, frame, boxes.xywh[candidates[best[0]]], cells)
            legend = "Purple: the pick, tinted by the subject's attention."
    placed = [frame.place(box) for box in boxes.xywh[candidates[best]]]
    for box in placed[1:]:
        collage.rectangle(box, "white", 1.6)
        collage.rectangle(box, "black", 0.6)
    is_target = is_correct(benchmark, np.full(len(best), example), candidates[best])
    is_target &= expression is None
    if expression is None:
        collage.target(frame.place(benchmark.objects.boxes.xywh[item.region]))
        legend += " Yellow: the target" + ("." if is_target.any() else ", which has no bars.")
    collage.pick(placed[0], PICKED)
    collage.ranks(placed)
    collage.text(8, 420, legend if output.match is None else f"{legend}\n{MATCH}", size=9)
    names = [benchmark.dataset.categories[c].name for c in boxes.category[candidates[best]]]
    axes = _scores(collage.figure, output, best, names)
    for label in compress(axes.get_yticklabels(), is_target):
        label.set_bbox({"facecolor": TARGET, "linewidth": 0, "pad": 1})
    collage.figure.credit(answers.runs[method])
    return collage.finish()


def _word_attention(collage: Collage, output: Output, words: list[str]) -> None:
    assert output.module_weights is not None and output.word_attention is not None
    weights, attention = output.module_weights[0].numpy(), output.word_attention[0].numpy()
    left, top, pitch = 150, 104, min(68, 680 // len(words))
    unknown = " ([ ]: an unknown word)" if any(word.startswith("[") for word in words) else ""
    collage.text(8, 44, f"Each module's weight, and its attention on each word{unknown}")
    slant = (
        {"rotation": 25, "ha": "left"} if max(map(len, words)) * 7.5 > pitch else {"ha": "center"}
    )
    for column, word in enumerate(words):
        x = left + (column + (0.5 if slant["ha"] == "center" else 0.2)) * pitch
        collage.text(x, top - 3, cut(word, 13), va="bottom", size=9, **slant)
    for row, module in enumerate(MODULES):
        y, weight = top + 24 * row, weights[row]
        collage.text(8, y + 4, f"{module}  w = {weight:.2f}")
        for column, share in enumerate(attention[row].tolist()):
            cell = (left + column * pitch, y, pitch - 2, 22)
            collage.rectangle(cell, "#CCCCCC", 0.5, fill=(MODULE_COLOURS[module], min(share, 1)))
            if len(words) <= 10:
                ink = "white" if share > 0.55 else "black"
                collage.text(
                    cell[0] + pitch / 2, y + 5, f"{share:.2f}", ha="center", color=ink, size=8.5
                )


def _subject_attention(
    collage: Collage, frame: Frame, box: np.ndarray, attention: np.ndarray
) -> None:
    side = math.isqrt(len(attention))
    x, y, width, height = frame.place(box) / [1, 1, side, side]
    for (row, column), share in np.ndenumerate(attention.reshape(side, side) / attention.max()):
        cell = (x + column * width, y + row * height, width, height)
        collage.rectangle(cell, "white", 0.4, fill=(MODULE_COLOURS["subject"], 0.55 * float(share)))


def _scores(figure: Picture, output: Output, best: np.ndarray, names: list[str]) -> Axes:
    axes, rows = figure.add_axes((0.69, 0.22, 0.29, 0.35)), np.arange(len(best))
    parts = {}
    if output.modules and output.module_weights is not None:
        weighted = zip(MODULES, output.module_weights.T, output.modules, strict=True)
        parts = {name: weight * module.score for name, weight, module in weighted}
    if output.match is not None:
        parts["match"] = output.match
    added = output.score - sum(parts.values())
    if added.abs().max() > 1e-4:  # as by lexicon
        parts["added"] = added
    height = 0.78 / len(parts)
    for offset, (name, part) in enumerate(parts.items()):
        y, colour = rows - 0.39 + height * (offset + 0.5), PART_COLOURS.get(name, NEUTRAL)
        axes.barh(y, part.numpy()[best], height, color=colour, label=name)
    labels = [f"{n + 1} {cut(names[n], 22)}\nS = {output.score[best[n]]:.2f}" for n in rows]
    if output.match is not None:
        labels = [f"{labels[n]}, match {output.match[best[n]]:.2f}" for n in rows]
    axes.set_yticks(rows, labels, size=9)
    axes.set(xlabel="Parts of S; a module's is w · s", ylim=(len(rows) - 0.5, -0.5))
    axes.locator_params("x", nbins=4)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.legend(
        loc="lower right",
        bbox_to_anchor=(1.03, 1),
        ncols=len(parts),
        fontsize=9,
        handlelength=1,
        handletextpad=0.4,
        columnspacing=0.8,
    )
    return axes
