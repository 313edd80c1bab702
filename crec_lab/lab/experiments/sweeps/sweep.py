"""Runs what a grid still lacks, and keeps going past failures."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from crec_lab.errors import InputError, describe
from crec_lab.lab.experiments.finishing import advice_on_interrupt
from crec_lab.lab.experiments.pool import count_workers, in_workers
from crec_lab.lab.experiments.sweeps.grid import Grid
from crec_lab.lab.experiments.sweeps.grid_point import GridPoint
from crec_lab.lab.experiments.sweeps.slurm import make_executor, train_on_slurm
from crec_lab.lab.support.machine import bytes_needed
from crec_lab.lab.support.places import user_path

log = logging.getLogger(__name__)

Failure = tuple[GridPoint, str]


class Plan(NamedTuple):
    finished: int
    pending: list[GridPoint]
    restarting: list[str]  # the pending runs that a later sweep would not carry on with
    failed: list[Failure]  # their data cannot be loaded
    threads: int  # the most that a run takes; 0: the whole machine
    extra_bytes: int  # the most that a run needs for its data and method


def make_plan(points: list[GridPoint], root: Path, extract_on_cpu: bool) -> Plan:
    """Loads each benchmark, since the name of a run's folder depends on its data."""
    jobs: dict[Path, tuple[GridPoint, bool]] = {}
    failed, threads, extra_bytes = [], [], 0
    broken: dict[str, str] = {}
    sweep, notes, restarting = uuid4().hex, [], []
    for point in sorted((replace(point, sweep=sweep) for point in points), key=_benchmark_key):
        key = _benchmark_key(point)
        if key not in broken:
            try:
                job = point.job(root, "cpu" if extract_on_cpu else point.device)
            except (InputError, OSError) as error:
                broken[key] = describe(error)
        if key in broken:
            failed.append((point, broken[key]))
        else:
            jobs.setdefault(job.folder, (replace(point, folder=job.folder), job.is_done))
            notes.append(job.note_on_reuse)
            restarting += [] if job.may_reuse else [job.label]
            threads.append(job.settings.threads if point.device == "cpu" else 0)
            extra_bytes = max(extra_bytes, bytes_needed(job.code.method.kind, job.benchmark))
    for note in dict.fromkeys(filter(None, notes)):
        log.warning(note)
    pending = [point for point, is_done in jobs.values() if not is_done]
    most = max(threads, default=1) if all(threads) else 0
    return Plan(len(jobs) - len(pending), pending, restarting, failed, most, extra_bytes)


def run_sweep(
    grid: Grid, out: Path, workers: int | None = None, slurm: bool = False, dry_run: bool = False
) -> list[Failure]:
    root = user_path(out).resolve() / "runs"
    count_workers(workers, 1)
    at_once = {"array_parallelism": workers} if workers else {}
    executor = make_executor(root.parent / "slurm", grid.slurm | at_once) if slurm else None
    plan = make_plan(grid.points, root, extract_on_cpu=slurm)  # a login node has no GPU
    log.info("%d runs are finished, and %d are to train.", plan.finished, len(plan.pending))
    if dry_run or not plan.pending:
        log.info("".join(f"{point}\n" for point in plan.pending).rstrip() or "Nothing to do.")
        return plan.failed
    if executor:
        ended = train_on_slurm(plan.pending, root, executor)
    else:
        workers = count_workers(workers, plan.threads, plan.extra_bytes)
        ended = train_locally(plan.pending, root, workers)
    with advice_on_interrupt(plan.restarting):
        return [*plan.failed, *_failures(ended, len(plan.pending))]


def train_locally(
    points: list[GridPoint], root: Path, workers: int
) -> Iterator[tuple[GridPoint, str | None]]:
    """Yields each point as it ends, with the reason if it failed."""
    for position, reason in in_workers([partial(point.train, root) for point in points], workers):
        yield points[position], reason


def _failures(ended: Iterator[tuple[GridPoint, str | None]], total: int) -> Iterator[Failure]:
    for number, (point, reason) in enumerate(ended, start=1):
        log.info("[%d/%d] %s %s", number, total, "FAILED" if reason else "done  ", point)
        if reason:
            yield point, reason


def _benchmark_key(point: GridPoint) -> str:
    return repr((point.preset, point.source))
