"""What continual learning asks, and how it is measured."""

import random
from collections.abc import Callable

from crec_lab.course.diagrams.board import TASK_COLOURS, Board
from crec_lab.lab.views.palette import NEUTRAL, RIGHT, WRONG
from crec_lab.lab.views.picture import Picture

TASKS = ("person", "food etc.", "animal", "indoor etc.", "outdoor etc.")


def stream() -> Picture:
    board = Board("A stream of tasks: each is trained once, and all are tested every time", 25)
    for y, label in ((8, "Trains on"), (14, "May keep"), (20, "Is tested on")):
        board.text((1, y), label, "left", "bold")
    for now, name in enumerate(TASKS):
        x = 19.5 + 14.2 * now
        board.box((x, 8), (11, 4.6), f"task {now + 1}\n{name}", TASK_COLOURS[now])
        if now:
            board.arrow((x - 8.7, 8), (x - 5.5, 8))
        else:
            board.text((x, 14), "nothing yet")
        for task, colour in enumerate(TASK_COLOURS):
            at = x - 4.4 + 2.2 * task
            board.box((at, 20), (2, 2.6), str(task + 1), colour, 0.35 * (task <= now))
            if task < now:
                board.box((at, 14), (0.8, 0.8), "", colour, 1)
    board.text(
        (14, 23.5),
        "Dots: a few old examples, if the method has a buffer.   Empty: not yet trained.",
        "left",
    )
    return board.figure


def online() -> Picture:
    board, rng = (
        Board("An online stream: each example comes once, and the tasks overlap", 24),
        random.Random(3),
    )
    tasks = [task for task in range(len(TASKS)) for _ in range(8)]
    arriving = sorted(enumerate(tasks), key=lambda example: example[0] + rng.gauss(0, 2.5))
    for y, label, order in (
        (8, "With\nboundaries", tasks),
        (14, "Online", [t for _, t in arriving]),
    ):
        board.text((1, y), label, "left", "bold")
        for place, task in enumerate(order):
            board.box((13.5 + 1.76 * place, y), (1.55, 3), str(task + 1), TASK_COLOURS[task], 0.35)
    board.text((1, 18), "Windows", "left", "bold")
    for window in range(8):
        board.box((17 + 8.8 * window, 18), (8.4, 2.4), f"window {window + 1}")
    board.text(
        (12.5, 22),
        "Each small box is an example. Its number is its task, which the method is never told.",
        "left",
    )
    return board.figure


def scenarios() -> Picture:
    board = Board("Three scenarios (van de Ven, Tuytelaars and Tolias, 2022)", 29)
    columns = {
        "Task-incremental": ("“left dog”", "“left car”", "dogs alone:\nthe task is given"),
        "Domain-incremental": (
            "“left dog”",
            "“der linke Hund”",
            "dogs and cars, which\nevery task had",
        ),
        "Class-incremental": (
            "“left dog”",
            "“left car”",
            "dogs and cars, which were\nnever targets together",
        ),
    }
    for y, label in ((10, "Task 1"), (15.5, "Task 2"), (23.5, "At test,\n“left dog”\npicks among")):
        board.text((1, y), label, "left", "bold")
    for column, (name, (first, second, test)) in enumerate(columns.items()):
        x = 24 + 23.5 * column
        board.text((x, 6), name, weight="bold")
        board.box((x, 10), (21, 3.6), first, TASK_COLOURS[0])
        board.box((x, 15.5), (21, 3.6), second, TASK_COLOURS[1])
        board.box((x, 23.5), (21, 6), test)
        board.arrow((x, 17.3), (x, 20.5))
    return board.figure


def metrics() -> Picture:
    board = Board("The cells of the accuracy matrix that each metric reads", 28)
    # The cells that are added, and those that are subtracted. Row 0 is the untrained model.
    Cells = Callable[[int, int], bool]
    reads: dict[str, tuple[Cells, Cells]] = {
        "LA: the end": (lambda i, j: i == 5, lambda i, j: False),
        "AA: learned so far": (lambda i, j: j <= i, lambda i, j: False),
        "FWT: still to come": (lambda i, j: 0 < i < j, lambda i, j: i == 0 and j > 1),
        "BWT: earlier tasks": (lambda i, j: j < i, lambda i, j: i == j < 5),
    }
    for panel, (name, (added, subtracted)) in enumerate(reads.items()):
        left = 8.5 + 19 * panel
        board.text((left + 7.8, 5.5), name, weight="bold")
        for i in range(6):
            for j in range(1, 6):
                sign, colour = (
                    ("+", RIGHT)
                    if added(i, j)
                    else ("−", WRONG)
                    if subtracted(i, j)
                    else ("", NEUTRAL)
                )
                board.box((left + 2.6 * j, 9 + 2.6 * i), (2.3, 2.3), sign, colour, 0.3 * bool(sign))
    for i in range(6):
        board.text((9, 9 + 2.6 * i), f"after {i}" if i else "untrained", "right")
    board.text(
        (10, 26),
        "Columns: tested on tasks 1 to 5.   A − cell is subtracted from the + cells of its column.",
        "left",
    )
    return board.figure
