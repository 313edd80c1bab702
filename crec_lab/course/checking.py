"""The three calls that connect a student's answer to its exercise."""

import sys
from contextlib import redirect_stderr
from typing import Any

from crec_lab._support.errors import require_choice
from crec_lab.course.exercise import Exercise, Verdict
from crec_lab.course.exercises import EXERCISES

HIDDEN_SEED = 2022


def check(answer: Any) -> None:
    """Says whether the answer is right, and if not, names the likely mistake."""
    verdict, name = _judge(answer), answer.__name__
    if verdict.status == "right":
        print(f"✓ {name} is right.")
    elif verdict.status == "wrong":
        print(f"✗ {name} is not right yet. {verdict.advice}")
    else:
        print(f"○ {name} is not attempted yet. The rest of the notebook runs without it.")


def passes(answer: Any) -> bool:
    """Tries the answer on other inputs than `check` does."""
    return _judge(answer, HIDDEN_SEED).status == "right"


def use(*answers: Any, method: Any = None, instead: Any = None) -> Any:
    """The answer if it is right, or else the lab's own; it says which.

    With `method`, a class that calls the answers: that class if all are right, or else `instead`.
    """
    open_ones = [a.__name__ for a in answers if _judge(a).status != "right"]
    if not open_ones:
        print(f"Using your {', '.join(answer.__name__ for answer in answers)}.")
        return method or answers[0]
    stand_in = instead or _exercise(answers[0]).reference
    name = stand_in if isinstance(stand_in, str) else "version"
    print(f"The lab's {name} stands in until you solve: {', '.join(open_ones)}.")
    return stand_in


def _judge(answer: Any, seed: int | None = None) -> Verdict:
    with redirect_stderr(sys.stdout):  # nbgrader gives no mark to a cell that prints a warning
        return _exercise(answer).judge(answer, seed)


def _exercise(answer: Any) -> Exercise:
    require_choice("exercise", name := getattr(answer, "__name__", answer), EXERCISES)
    return EXERCISES[name]
