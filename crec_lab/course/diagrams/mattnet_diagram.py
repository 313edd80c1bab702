"""MAttNet's way from words to a score: in general, and with one example's numbers."""

import textwrap

from crec_lab.course.diagrams.board import RED_DOG, Board, example_scene
from crec_lab.errors import InputError
from crec_lab.lab.analysis.predictions import CheckpointPredictions
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.figures.collage import thumbnail
from crec_lab.lab.views.palette import MODULE_COLOURS
from crec_lab.lab.views.picture import Picture
from crec_lab.lab.views.style import fixed_style
from crec_lab.models.backbone import MODULES

IMAGE_AT, IMAGE_WIDTH = (39, 27.5), 22
SEES = ("the object's pixels", "its box, and its peers'", "the objects around it")


def mattnet() -> Picture:
    phrases = "“red dog”", "“on the left”", "“above the car”"
    rows = [
        (f"phrase q\n{phrase}", f"{module}: s compares q with\n{sees}", "w")
        for module, phrase, sees in zip(MODULES, phrases, SEES, strict=True)
    ]
    title = "MAttNet: three phrases, three scores, and one weighted sum"
    board = _draw(title, "red dog on the left, above the car", rows, "the object:\nS = Σ w · s")
    board.image(IMAGE_AT, IMAGE_WIDTH, example_scene(), RED_DOG)
    return board.figure


@fixed_style
def plot_mattnet(run: Run, example: int) -> Picture:
    """Returns the `mattnet` diagram, with the `run`'s numbers for the id `example`."""
    answers = CheckpointPredictions(run, None, None)
    words, benchmark = answers.words(example, None), answers.benchmark
    outputs, candidates = answers.ask([run.model()], example, None)
    if not outputs or outputs[0].module_weights is None or outputs[0].word_attention is None:
        raise InputError("This needs a backbone with modules, and an image with a candidate.")
    output, best = outputs[0], int(outputs[0].score.argmax())
    weights, attention = outputs[0].module_weights[best], outputs[0].word_attention[0]
    rows = []
    for at, module in enumerate(MODULES):
        heaviest = attention[at, : len(words)].argsort(descending=True)[:2]
        phrase = "\n".join(f"{attention[at, n]:.0%} “{words[n][:10]}”" for n in heaviest)
        score = f"{module}: s = {output.modules[at].score[best]:.2f}, from\n{SEES[at]}"
        rows.append((phrase, score, f"{weights[at]:.2f}"))
    boxes, pick = benchmark.candidates.boxes, candidates[best]
    name = benchmark.dataset.categories[boxes.category[pick]].name
    title = "One example: each phrase's two heaviest words, the scores s and the weights w"
    board = _draw(title, " ".join(words), rows, f"the {name[:12]}:\nS = {output.score[best]:.2f}")
    pixels, scale, _ = thumbnail(benchmark.dataset, boxes.image[pick], 288, 216)
    board.image(IMAGE_AT, IMAGE_WIDTH * pixels.width / 288, pixels, scale * boxes.xywh[pick])
    return board.figure


def _draw(title: str, words: str, rows: list[tuple[str, str, str]], total: str) -> Board:
    board = Board(title, 45)
    board.arrow((50, 27.5), (50, 24.7))
    board.text(
        (37.5, 36), "The object in the purple box is\nscored, and so is every other one.", "right"
    )
    board.box((8, 15), (14, 9), textwrap.fill(f"“{words}”", 15, max_lines=4))
    board.box((76.5, 15), (13, 9), f"score of\n{total}")
    for row, (phrase, score, weight) in enumerate(rows):
        y, colour = 8 + 7 * row, MODULE_COLOURS[MODULES[row]]
        board.arrow((15, 13 + 2 * row), (21, y))
        board.box((28, y), (14, 5), phrase, colour)
        board.arrow((35, y), (39, y))
        board.box((50, y), (22, 5), score, colour)
        board.arrow((61, y), (70, 13 + 2 * row))
        board.text((65.5, (8.2, 13.8, 21.8)[row]), f"× {weight}")
    return board
