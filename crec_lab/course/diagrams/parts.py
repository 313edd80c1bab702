"""The parts of the model, and of DMM."""

from itertools import accumulate

from crec_lab.buffer import quotas
from crec_lab.course.diagrams.board import TASK_COLOURS, Board
from crec_lab.views.style import MODULE_COLOURS, RIGHT, WRONG, Picture

SCENES = (2195, 1153, 1103, 1248, 1299)  # each task's training examples


def mattnet() -> Picture:
    board = Board("MAttNet: three phrases, three scores, and one weighted sum", 27)
    rows = {
        "subject": ("“red dog”", "the object's pixels"),
        "location": ("“on the left”", "its box, and its peers'"),
        "relation": ("“above the car”", "the objects around it"),
    }
    board.box((8, 15), (14, 9), "“red dog\non the left,\nabove the car”")
    board.box((75, 15), (16, 9), "score of\nthe object:\nS = Σ w · s")
    for row, (module, (phrase, sees)) in enumerate(rows.items()):
        y, colour = 8 + 7 * row, MODULE_COLOURS[module]
        board.arrow((15, 13 + 2 * row), (21, y))
        board.box((28, y), (14, 5), f"phrase q\n{phrase}", colour)
        board.arrow((35, y), (39, y))
        board.box((50, y), (22, 5), f"{module}: s compares q with\n{sees}", colour)
        board.arrow((61, y), (67, 13 + 2 * row))
        board.text((64.5, y + (row - 1) * -0.6 - 1.4 * (row == 1)), "w")
    return board.figure


def slots() -> Picture:
    board = Board("Algorithm 1: the buffer's 120 slots, as the old tasks make room", 26)
    for done in range(1, len(SCENES) + 1):
        board.text((1, y := 3 + 4 * done), f"after task {done}", "left")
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
