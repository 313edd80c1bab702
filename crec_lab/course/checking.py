"""The calls that connect a student's answer to its exercise."""

import sys
from contextlib import redirect_stderr
from typing import Any

from IPython.core.getipython import get_ipython

from crec_lab.course.exercises import EXERCISES
from crec_lab.course.failed_cells import FAILED_CELLS
from crec_lab.course.verdicts import Verdict, defines, fingerprint, format_verdict
from crec_lab.errors import require_choice
from crec_lab.seeds import isolated, reseed


def check(answer: Any) -> None:
    """Prints whether the answer is right, and if not, names the likely mistake.

    `answer` is your function or class. What this prints is your mark, so save the notebook.
    """
    name = _name_of(answer)
    status, advice, _ = judge(name, answer)
    if status == "not attempted":
        advice = "The rest of the notebook runs without it."
    print(format_verdict(name, Verdict(status, advice, _last_definition(name)[1])))


def passes(answer: Any) -> bool:
    """Returns whether `check` would tick the `answer`, and prints nothing."""
    return judge(_name_of(answer), answer).status == "right"


def use(*answers: Any, method: Any = None, instead: Any = None) -> Any:
    """Returns your answer if it is right, or else the lab's version, and prints which.

    Args:
        *answers: your function or class for an exercise; with `method`, several.
        method: a class that calls the answers. It is returned if all of them are right.
        instead: what to return in its place otherwise, such as "joint".
    """
    verdicts = {_name_of(answer): judge(_name_of(answer), answer) for answer in answers}
    if not (open_ones := [name for name, verdict in verdicts.items() if verdict.status != "right"]):
        warnings = filter(None, (verdict.advice for verdict in verdicts.values()))
        print(f"Using your {', '.join(verdicts)}.", *warnings)
        return method or answers[0]
    stand_in = instead or EXERCISES[_name_of(answers[0])].reference
    name = stand_in if isinstance(stand_in, str) else "version"
    print(f"The lab's {name} is used until you solve: {', '.join(open_ones)}.")
    return stand_in


def judge(name: str, answer: Any) -> Verdict:
    if not callable(answer):
        return Verdict("wrong", f"{name} is now a {type(answer).__name__}. Rename that variable.")
    if str(getattr(answer, "__module__", "")).startswith("crec_lab"):
        return Verdict("wrong", "It is the lab's own code.")
    if _last_definition(name)[0] in FAILED_CELLS:  # so the answer may be an earlier one
        return Verdict("wrong", f"The cell of {name} ended in an error. Mend it, and run it again.")
    # nbgrader gives no mark to a cell that prints a warning.
    with redirect_stderr(sys.stdout), isolated(1):
        reseed(0, "initialise")
        return EXERCISES[name].judge(answer)


def _last_definition(name: str) -> tuple[int, str]:
    """The number and fingerprint of the last cell that defined the answer. A script has none."""
    shell: Any = get_ipython()
    cells = reversed([*enumerate(shell.history_manager.input_hist_raw if shell else [])])
    return next(((n, fingerprint(cell)) for n, cell in cells if defines(name, cell)), (0, ""))


def _name_of(answer: Any) -> str:
    """What the notebook calls it, which a lambda or a decorated function does not know itself."""
    known = (name for name in EXERCISES if vars(sys.modules["__main__"]).get(name, ...) is answer)
    name = next(known, getattr(answer, "__name__", answer))
    require_choice("exercise", name, EXERCISES)
    return name
