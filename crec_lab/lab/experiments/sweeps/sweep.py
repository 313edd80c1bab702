"""Runs what a grid still lacks, and keeps going past failures."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from crec_lab.errors import InputError
from crec_lab.lab.experiments.pool import count_workers, in_workers
from crec_lab.lab.experiments.sweeps.cell import Cell, describe
from crec_lab.lab.experiments.sweeps.grid import Grid
from crec_lab.lab.experiments.sweeps.slurm import make_executor, train_on_slurm
from crec_lab.lab.methods import bytes_needed
from crec_lab.lab.support.files import user_path

log = logging.getLogger(__name__)

Failure = tuple[Cell, str]


class Plan(NamedTuple):
    finished: int
    pending: list[Cell]
    failed: list[Failure]  # their data cannot be loaded
    threads: int  # the most that a run takes; 0: the whole machine
    extra_bytes: int  # the most that a run needs for its data and method


def make_plan(cells: list[Cell], root: Path, extract_on_cpu: bool) -> Plan:
    """Loads each benchmark, since the name of a run's folder depends on its data."""
    jobs: dict[Path, tuple[Cell, bool]] = {}
    failed, threads, extra_bytes = [], [], 0
    broken: dict[str, str] = {}
    sweep, notes = uuid4().hex, []
    for cell in sorted((replace(cell, sweep=sweep) for cell in cells), key=_benchmark_key):
        key = _benchmark_key(cell)
        if key not in broken:
            try:
                job = cell.job(root, "cpu" if extract_on_cpu else cell.device)
            except (InputError, OSError) as error:
                broken[key] = describe(error)
        if key in broken:
            failed.append((cell, broken[key]))
        else:
            jobs.setdefault(job.folder, (replace(cell, folder=job.folder), job.is_done))
            notes.append(job.note_on_reuse)
            threads.append(job.settings.threads if cell.device == "cpu" else 0)
            extra_bytes = max(extra_bytes, bytes_needed(job.method, job.benchmark))
    for note in dict.fromkeys(filter(None, notes)):
        log.warning(note)
    pending = [cell for cell, is_done in jobs.values() if not is_done]
    most = max(threads, default=1) if all(threads) else 0
    return Plan(len(jobs) - len(pending), pending, failed, most, extra_bytes)


def run_sweep(
    grid: Grid, out: Path, workers: int | None = None, slurm: bool = False, dry_run: bool = False
) -> list[Failure]:
    root = user_path(out).resolve() / "runs"
    count_workers(workers, 1)
    at_once = {"array_parallelism": workers} if workers else {}
    executor = make_executor(root.parent / "slurm", grid.slurm | at_once) if slurm else None
    plan = make_plan(grid.cells, root, extract_on_cpu=slurm)  # a login node has no GPU
    log.info("%d runs are finished, and %d are to train.", plan.finished, len(plan.pending))
    if dry_run or not plan.pending:
        log.info("".join(f"{cell}\n" for cell in plan.pending).rstrip() or "Nothing to do.")
        return plan.failed
    if executor:
        ended = train_on_slurm(plan.pending, root, executor)
    else:
        workers = count_workers(workers, plan.threads, plan.extra_bytes)
        ended = train_locally(plan.pending, root, workers)
    return [*plan.failed, *_failures(ended, len(plan.pending))]


def train_locally(cells: list[Cell], root: Path, workers: int) -> Iterator[tuple[Cell, str | None]]:
    """Yields each cell as it ends, with the reason if it failed."""
    for position, error in in_workers([partial(cell.train, root) for cell in cells], workers):
        yield cells[position], describe(error) if error else None


def _failures(ended: Iterator[tuple[Cell, str | None]], total: int) -> Iterator[Failure]:
    for number, (cell, reason) in enumerate(ended, start=1):
        log.info("[%d/%d] %s %s", number, total, "FAILED" if reason else "done  ", cell)
        if reason:
            yield cell, reason


def _benchmark_key(cell: Cell) -> str:
    return repr((cell.preset, cell.source))
