"""The one pool of worker processes, for `compare` and for sweeps."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from threading import Thread
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from crec_lab.errors import InputError, require_integer
from crec_lab.lab.support.fingerprints import is_installed
from crec_lab.lab.support.machine import memory_limit

MOST_WORKERS = 4  # by default
BYTES_PER_PROCESS = 500_000_000  # mostly torch; the data and the method come on top
IDLE_SECONDS = 300  # workers stay this long, so that the next call need not import torch again
KILLED = "A run's process was killed, perhaps for lack of memory. Try fewer workers."

_idle: dict[str, list[ProcessPoolExecutor]] = {}  # by the surroundings that they started in
_LIFELINE = Pipe(duplex=False)  # never written to; it closes when this process ends


def count_workers(asked: int | None, threads: int, extra_bytes: int = 0) -> int:
    """By default one run a core: small models gain more from that than from many threads."""
    if asked is None:
        room = memory_limit() // (BYTES_PER_PROCESS + extra_bytes) - 1  # beside this process
        asked = max(1, min(cpu_count() // threads, room, MOST_WORKERS)) if threads else 1
    require_integer("workers", asked, 1)
    return asked


def in_workers(
    calls: Sequence[Callable[[], object]], workers: int
) -> Generator[tuple[int, BaseException | None], None, None]:
    """Yields each call's position as it ends, with its error if it failed.

    Each worker is an executor of its own, because one that loses a process fails all its work.
    """
    threads = os.environ.get("OMP_NUM_THREADS", str(max(1, cpu_count() // workers)))
    idle, waiting = _idle_workers(threads), list(enumerate(calls))[::-1]
    busy: dict[Future[object], tuple[int, ProcessPoolExecutor]] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                worker = idle.pop() if idle else _new_worker(threads)
                with suppress(BrokenProcessPool):  # it was killed while it was idle
                    future = worker.submit(waiting[-1][1])
                    busy[future] = waiting.pop()[0], worker
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                (position, worker), error = busy.pop(future), future.exception()
                if type(error).__name__ == "TerminatedWorkerError":
                    error = InputError(KILLED)
                elif not isinstance(error, BrokenProcessPool):
                    idle.append(worker)
                yield position, error
    finally:  # after Ctrl+C or an error. Their runs carry on later from their last saves.
        for _, worker in busy.values():
            worker.shutdown(kill_workers=True)


def _idle_workers(threads: str) -> list[ProcessPoolExecutor]:
    """A worker that started before a user's module was edited would hold the old code."""
    own = [module for name, module in sys.modules.copy().items() if not is_installed(name)]
    files = [Path(file) for module in own if isinstance(file := vars(module).get("__file__"), str)]
    edits = [(file, file.stat().st_mtime_ns) for file in files if file.exists()]
    surroundings = repr((threads, edits, sys.path, Path.cwd(), os.environ.get("CREC_LAB_CACHE")))
    for outdated in _idle.keys() - {surroundings}:
        for worker in _idle.pop(outdated):
            worker.shutdown(wait=False)
    return _idle.setdefault(surroundings, [])


def _new_worker(threads: str) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        1,
        timeout=IDLE_SECONDS,
        initializer=_end_with_parent,
        initargs=(_LIFELINE[0],),
        env={"OMP_NUM_THREADS": threads},
    )


def _end_with_parent(lifeline: Any) -> None:
    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        os._exit(1)

    atexit.register(gc.freeze)  # the parent waits for this process to end
    Thread(target=watch, daemon=True).start()
