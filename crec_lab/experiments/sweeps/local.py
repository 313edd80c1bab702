"""Trains cells in parallel on this machine."""

import os
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread

from crec_lab.experiments.sweeps.cell import Cell, describe

KILLED = "Its process was killed, perhaps for lack of memory. Try fewer --workers."


def train_locally(cells: list[Cell], root: Path, workers: int) -> Iterator[tuple[Cell, str | None]]:
    """Yields each cell as it ends, with the reason if it failed.

    Each worker is a pool of its own, because a pool that loses one process fails all its work.
    """
    waiting, idle = cells[::-1], [_worker() for _ in range(workers)]
    busy: dict[Future[None], tuple[Cell, ProcessPoolExecutor]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                cell, worker = waiting.pop(), idle.pop()
                busy[worker.submit(cell.train, root)] = cell, worker
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                (cell, worker), error = busy.pop(future), future.exception()
                killed = isinstance(error, BrokenProcessPool)
                idle.append(_worker() if killed else worker)
                yield cell, KILLED if killed else describe(error) if error else None
    finally:
        for worker in [*idle, *(worker for _, worker in busy.values())]:
            worker.shutdown(wait=False, cancel_futures=True)


def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), _end_with_parent)


def _end_with_parent() -> None:
    """Or the worker of a killed sweep would wait for ever. Its run resumes from its last save."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    Thread(target=watch, daemon=True).start()
