"""Runs a student's cells and judges the answers, in a process that can be killed.

This guards against accidents, such as a loop or a crash. It is no sandbox.
"""

import os
import sys
from multiprocessing import get_all_start_methods, get_context
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from crec_lab._support.errors import InputError
from crec_lab.course.checking import HIDDEN_SEED
from crec_lab.course.exercise import Verdict
from crec_lab.course.exercises import EXERCISES

SECONDS_TO_START = 300
MOST_STUCK_STEPS = 6


class Step(NamedTuple):
    name: str  # "cell 3", or an exercise
    code: str | None = None  # None: judge the exercise


def take_steps(steps: list[Step], seconds: int) -> dict[str, Verdict]:
    """A step that hangs or kills the process is wrong, and the rest start over without it."""
    stuck: dict[str, Verdict] = {}
    while True:
        left = [step for step in steps if step.name not in stuck]
        done, trouble = _attempt(left, seconds)
        if trouble:
            stuck[left[len(done)].name] = Verdict("wrong", trouble)
        if not trouble or len(stuck) == MOST_STUCK_STEPS:
            unreached = Verdict("wrong", "It was not reached: too much hangs before it.")
            return {step.name: (done | stuck).get(step.name, unreached) for step in steps}


def _attempt(steps: list[Step], seconds: int) -> tuple[dict[str, Verdict], str | None]:
    done: dict[str, Verdict] = {}
    context = _context()
    reader, writer = context.Pipe(duplex=False)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, reader:
        process = context.Process(
            target=_work, args=(steps, writer, scratch, dict(os.environ)), daemon=True
        )
        process.start()
        writer.close()
        try:
            if not (reader.poll(SECONDS_TO_START) and reader.recv()):
                raise InputError("Python takes minutes to start here. Try fewer --workers.")
            for step in steps:
                if not reader.poll(seconds):
                    return done, f"It ran for more than {seconds} s."
                done[step.name] = reader.recv()
        except EOFError:
            return done, "It ended the Python process."
        finally:
            process.kill()
            process.join()
    return done, None


def _context() -> Any:
    """Where it can, each process is forked from one that has the libraries loaded."""
    if "forkserver" not in get_all_start_methods():
        return get_context("spawn")
    context = get_context("forkserver")
    context.set_forkserver_preload([__name__, "crec_lab.experiments.compare", "pandas"])
    return context


def _work(steps: list[Step], writer: Any, scratch: str, variables: dict[str, str]) -> None:
    os.chdir(scratch)
    os.environ |= variables | {"MPLBACKEND": "agg", "IPYTHONDIR": scratch}
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # a prompt fails at once, and a flood of output costs nothing
        os.dup2(nowhere, stream)
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w", encoding="utf-8", errors="replace")
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    writer.send("started")
    for name, code in steps:
        if code is None:
            writer.send(_judge(name, shell.user_ns.get(name)))
        else:
            result = shell.run_cell(code, silent=True)
            error = result.error_before_exec or result.error_in_exec
            writer.send(Verdict("wrong", f"It raised {error!r}") if error else Verdict("right"))


def _judge(name: str, answer: Any) -> Verdict:
    if answer is None:
        return Verdict("not attempted", "It is not defined.")
    if str(getattr(answer, "__module__", "")).startswith("crec_lab"):
        return Verdict("wrong", "It is the lab's own code.")
    return EXERCISES[name].judge(answer, HIDDEN_SEED)
