"""The one pool of worker processes, for `compare` and for sweeps."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from multiprocessing import Pipe
from pathlib import Path
from threading import Thread
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError

from crec_lab.errors import InputError, require_integer
from crec_lab.lab.support.machine import memory_limit

MOST_WORKERS = 4  # by default
BYTES_PER_PROCESS = 500_000_000  # mostly torch; the data and the method come on top
KILLED = "A run's process was killed, perhaps for lack of memory. Try fewer workers."
_LIFELINE = Pipe(duplex=False)  # never written to; it closes when this process ends

Outcome = tuple[int, str | None]  # a call's position, and the reason if it failed


def count_workers(asked: int | None, threads: int, extra_bytes: int = 0) -> int:
    """By default one run a core: small models gain more from that than from many threads."""
    if asked is None:
        room = memory_limit() // (BYTES_PER_PROCESS + extra_bytes) - 1  # beside this process
        asked = max(1, min(cpu_count() // threads, room, MOST_WORKERS)) if threads else 1
    require_integer("workers", asked, 1)
    return asked


def in_workers(
    calls: Sequence[Callable[[], object]], workers: int
) -> Generator[Outcome, None, None]:
    """Yields each call's outcome as it ends.

    A killed worker stops all the calls under way. Each is then tried alone, so that only the one
    at fault fails.
    """
    left, alone = dict(enumerate(calls)), 0
    while left:
        chosen = list(left)[: 1 if alone else None]
        try:
            with closing(_pool(workers)(delayed(_call)(at, left[at]) for at in chosen)) as ended:
                for position, error in ended:
                    del left[position]
                    yield position, error
        except TerminatedWorkerError:
            if not alone:
                alone = workers
                continue
            del left[chosen[0]]
            yield chosen[0], KILLED
        alone = max(0, alone - 1)


def _pool(workers: int) -> Parallel:
    """joblib keeps its workers until `initargs` change."""
    surroundings = repr((sys.path, Path.cwd(), os.environ.get("CREC_LAB_CACHE")))
    threads = int(os.environ.get("OMP_NUM_THREADS", max(1, cpu_count() // workers)))
    with parallel_config("loky", inner_max_num_threads=threads):
        return Parallel(
            max(2, workers),  # with 1, joblib would make the calls in this process
            return_as="generator_unordered",
            pre_dispatch=workers,
            batch_size=1,
            max_nbytes=None,
            initializer=_end_with_parent,
            initargs=(_LIFELINE[0], surroundings),
        )


def _call(position: int, call: Callable[[], object]) -> Outcome:
    try:
        call()
    except Exception as error:
        return position, describe(error)
    return position, None


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _end_with_parent(lifeline: Any, _surroundings: str) -> None:
    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        os._exit(1)

    atexit.register(gc.freeze)  # the parent waits for this process to end
    Thread(target=watch, daemon=True).start()
