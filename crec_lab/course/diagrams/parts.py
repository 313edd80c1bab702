"""The parts of DMM, and of a vision-language model."""

from itertools import accumulate

from crec_lab.buffer import quotas
from crec_lab.course.diagrams.board import RED_DOG, TASK_COLOURS, Board, example_scene
from crec_lab.lab.views.palette import RIGHT, WRONG
from crec_lab.lab.views.picture import Picture

SCENES = (2195, 1153, 1103, 1248, 1299)  # each task's training examples


def slots() -> Picture:
    board = Board("Algorithm 1: the buffer's 120 slots, as the old tasks make room", 26)
    for done in range(1, len(SCENES) + 1):
        y = 3 + 4 * done
        board.text((1, y), f"after task {done}", "left")
        shares = quotas([*SCENES[:done]], 120)
        for task, (share, end) in enumerate(zip(shares, accumulate(shares), strict=True)):
            label = f"task {task + 1}: {share}"
            board.box(
                (12 + 0.59 * (end - share / 2), y),
                (0.59 * share - 0.3, 3),
                label,
                TASK_COLOURS[task],
            )
    return board.figure


def dmm() -> Picture:
    board = Board("One step of DMM: where the two memories enter", 27)
    rows = [
        ("the current task", "a batch of new examples", "their mean loss", "#999999"),
        ("explicit memory:\n120 old examples", "a draw of 40", "their mean loss", RIGHT),
        (
            "implicit memory:\nanchor θ*, importance Ω",
            "how far θ has moved,\nweighed by module",
            "λ · penalty",
            WRONG,
        ),
    ]
    board.box((76, 15), (14, 9), "sum, and one\ngradient step\non θ")
    for row, (*texts, colour) in enumerate(rows):
        y = 8 + 7 * row
        for x, width, text in zip((11, 34.5, 56), (20, 20, 16), texts, strict=True):
            board.box((x, y), (width, 5), text, colour)
        board.arrow((21, y), (24.5, y))
        board.arrow((44.5, y), (48, y))
        board.arrow((64, y), (69, 13 + 2 * row))
    return board.figure


def towers() -> Picture:
    board = Board("Two towers put texts and regions into one space of vectors", 34)
    board.image((2, 20.5), 16, example_scene(), RED_DOG)
    board.arrow((10, 20.5), (10, 17.8))
    rows = [
        ("“red dog”", "text tower", "a vector t", RIGHT),
        ("a region's pixels", "image tower", "a vector v", WRONG),
    ]
    board.box((73, 12), (18, 8), "score = cos(t, v)\nIt is high if the text\ndescribes the region.")
    for row, (given, tower, vector, colour) in enumerate(rows):
        y = 8.5 + 7 * row
        board.box((10, y), (16, 4.5), given)
        board.box((31, y), (16, 4.5), tower, colour)
        board.box((51, y), (14, 4.5), vector)
        board.arrow((18, y), (23, y))
        board.arrow((39, y), (44, y))
        board.arrow((58, y), (64, 10.5 + 3 * row))
    return board.figure
