"""Runs a student's statements and judges the answers, in a process that can be killed.

This guards against accidents, such as a loop or a crash. It is no sandbox.
"""

import ast
import linecache
import math
import os
import signal
import sys
import time
from contextlib import suppress
from multiprocessing import get_all_start_methods, get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Semaphore, Thread
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import crec_lab
from crec_lab import course
from crec_lab.course.checking import judge
from crec_lab.course.exercise import Verdict
from crec_lab.course.replaying import Statement, Step

SECONDS_TO_START, SECONDS_BETWEEN_LOOKS = 600, 0.1
MOST_WAITING = 30  # times the limit, by the clock: Windows does not tell that a process sleeps


class Stopped(Exception):
    """The instructor pressed Ctrl+C."""


class Limits(NamedTuple):
    seconds: int  # for each step
    memory: int  # in bytes, for all that a notebook keeps
    stop: Event


def take_steps(steps: list[Step], modules: dict[str, bytes], limits: Limits) -> list[Verdict]:
    """A step that hangs or kills the process is wrong, and the rest start over without it."""
    stuck: dict[int, Verdict] = {}
    while True:
        left = [position for position in range(len(steps)) if position not in stuck]
        done, trouble = _attempt([steps[position] for position in left], modules, limits)
        if not trouble:
            verdicts = stuck | dict(zip(left, done, strict=True))
            return [verdicts[position] for position in range(len(steps))]
        stuck[left[len(done)]] = Verdict("wrong", trouble)


def _attempt(
    steps: list[Step], modules: dict[str, bytes], limits: Limits
) -> tuple[list[Verdict], str | None]:
    """The verdicts up to the step that was stuck, if one was, and why."""
    done: list[Verdict] = []
    context = _context()
    ours, theirs = context.Pipe()
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, ours:
        for name, content in modules.items():
            Path(scratch, name).write_bytes(content)
        process = context.Process(target=_work, args=(steps, theirs, scratch, dict(os.environ)))
        process.start()
        theirs.close()
        pid, stop = process.pid, limits.stop
        try:
            if not (_answers_in_time(ours, pid, SECONDS_TO_START, stop) and ours.recv()):
                raise TimeoutError("Python takes minutes to start here")
            sizes = [_memory_of(pid)]  # at the start, and after each step
            for _ in steps:
                ours.send("next")
                in_time = _answers_in_time(
                    ours, pid, limits.seconds, stop, sizes[0] + limits.memory
                )
                sizes.append(_memory_of(pid))
                if sizes[-1] > sizes[0] + limits.memory:  # the step that took most is to blame
                    blamed = int(np.diff(sizes).argmax())
                    return done[:blamed], f"It took over {limits.memory / 1e9:.1f} GB of memory."
                if not in_time:
                    return done, f"It ran for more than {limits.seconds} s."
                done.append(ours.recv())
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            return done, "It ended the Python process."
        finally:
            _kill_with_children(process.pid)
            process.join()
    return done, None


def _answers_in_time(
    connection: Any, pid: int, seconds: int, stop: Event, memory: float = math.inf
) -> bool:
    """Time counts while the process computes or sleeps, but not while it waits for a core.

    The wait also ends when the process outgrows `memory`.
    """
    if connection.poll():
        return True
    process, asleep, began = psutil.Process(pid), 0.0, time.monotonic()
    computed = sum(process.cpu_times()[:2])
    while not connection.poll(SECONDS_BETWEEN_LOOKS):
        if stop.is_set():
            raise Stopped
        asleep += SECONDS_BETWEEN_LOOKS * (process.status() == psutil.STATUS_SLEEPING)
        used = max(asleep, sum(process.cpu_times()[:2]) - computed)
        is_late = used > seconds or time.monotonic() - began > MOST_WAITING * seconds
        if is_late or _memory_of(pid) > memory:
            return False
    return True


def _memory_of(pid: int) -> int:
    return psutil.Process(pid).memory_info().rss


def _kill_with_children(pid: int) -> None:
    family = []
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        family = [*process.children(recursive=True), process]
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    if hasattr(os, "killpg"):  # for those whose parent has ended
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def _context() -> Any:
    """Where it can, each process is forked from one that has the libraries loaded."""
    if "forkserver" not in get_all_start_methods():
        return get_context("spawn")
    context = get_context("forkserver")
    context.set_forkserver_preload([__name__, "crec_lab.course.inspection", "pandas"])
    return context


def _work(steps: list[Step], connection: Any, scratch: str, variables: dict[str, str]) -> None:
    if hasattr(os, "setsid"):
        os.setsid()
    turns = Semaphore(0)
    Thread(target=_follow_parent, args=(connection, turns), daemon=True).start()
    os.chdir(scratch)
    sys.path.append(scratch)  # for the student's own modules
    os.environ |= variables | {"MPLBACKEND": "agg", "IPYTHONDIR": scratch}
    torch.set_num_threads(1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # a prompt fails at once, and a flood of output costs nothing
        os.dup2(nowhere, stream)
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w", encoding="utf-8", errors="replace")
    _skip_experiments()
    names = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}})).user_ns
    connection.send("started")
    for step in steps:
        turns.acquire()  # so that the memory that is measured is the last step's
        if isinstance(step, Statement):
            connection.send(_run(step, names))
        elif step.exercise in names:
            connection.send(judge(step.exercise, names[step.exercise]))
        else:
            connection.send(Verdict("not attempted", "It is not defined."))


def _follow_parent(connection: Any, turns: Semaphore) -> None:
    """Allows a step whenever the parent asks for one, and ends with it."""
    with suppress(EOFError, OSError):
        while connection.recv():
            turns.release()
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _skip_experiments() -> None:
    """No answer needs training or a figure, and the checks are the judge's own work."""

    def skipped(*_: Any, **__: Any) -> None:
        raise NotImplementedError("experiments are skipped in marking")

    for name in dir(crec_lab):
        if name.startswith(("run", "compare", "new_model", "ground", "explore_", "plot_")):
            setattr(crec_lab, name, skipped)
    for name in ("check", "passes", "use", "diagram", "explore_penalty", "plot_looks"):
        setattr(course, name, skipped)


def _run(statement: Statement, names: dict[str, Any]) -> Verdict:
    file, source = f"<cell {statement.cell}>", statement.source
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    try:
        exec(
            compile(ast.Module([ast.parse(source).body[statement.position]], []), file, "exec"),
            names,
        )
    except (NotImplementedError, NameError):  # an experiment, or what follows from skipping one
        pass
    except BaseException as error:
        return Verdict("wrong", f"It raised {error!r}")
    return Verdict("right")
