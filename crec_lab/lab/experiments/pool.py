"""The one pool of worker processes, for `compare` and for sweeps."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import as_completed
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from threading import Thread
from typing import Any

from joblib.externals.loky import cpu_count, get_reusable_executor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from crec_lab.errors import describe, require_integer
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
        chosen, pool = list(left)[: 1 if alone else None], _pool(workers)
        try:
            for ended in as_completed([pool.submit(_call, at, left[at]) for at in chosen]):
                position, reason = ended.result()
                del left[position]
                yield position, reason
        except TerminatedWorkerError:
            if not alone:
                alone = workers
                continue
            del left[chosen[0]]
            yield chosen[0], KILLED
        except BaseException:  # such as Ctrl+C, or a caller that has stopped
            pool.shutdown(kill_workers=True)
            raise
        alone = max(0, alone - 1)


def _pool(workers: int) -> Any:
    """loky keeps its workers until an argument changes, or they are idle for five minutes."""
    surroundings = repr((sys.path, Path.cwd(), os.environ.get("CREC_LAB_CACHE")))
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, cpu_count() // workers))
    return get_reusable_executor(
        workers,
        timeout=300,
        initializer=_end_with_parent,
        initargs=(_LIFELINE[0], surroundings),
        env={"OMP_NUM_THREADS": threads},
    )


def _call(position: int, call: Callable[[], object]) -> Outcome:
    try:
        call()
    except (Exception, SystemExit) as error:
        return position, describe(error)
    return position, None


def _end_with_parent(lifeline: Any, _surroundings: str) -> None:
    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        os._exit(1)

    atexit.register(gc.freeze)  # the parent waits for this process to end
    Thread(target=watch, daemon=True).start()
