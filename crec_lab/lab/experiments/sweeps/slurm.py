"""Trains the points of a grid on a Slurm cluster, as one job array."""

import logging
import math
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError
from submitit.slurm.slurm import SlurmInfoWatcher

from crec_lab.errors import InputError, describe
from crec_lab.lab.experiments.sweeps.grid_point import GridPoint

MOST_REQUEUES = 20  # after a time limit; a preempted job is always requeued
DEFAULTS = {"job_name": "crec-lab", "time": 60}
ENDED = (
    "COMPLETED",
    "FAILED",
    "CANCELLED",
    "TIMEOUT",
    "OUT_OF_ME",
    "NODE_FAIL",
    "BOOT_FAIL",
    "DEADLINE",
)

log = logging.getLogger(__name__)


class Requeued(submitit.helpers.Checkpointable):
    """Slurm's warning requeues the job. It has nothing to save: a run saves as it goes."""

    def __call__(self, point: GridPoint, root: Path) -> str | None:
        try:
            point.train(root)
        except InputError as error:
            return describe(error)
        return None


class Watcher(SlurmInfoWatcher):
    """submitit's own takes any state that it does not know, such as SUSPENDED, for the end."""

    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        return self.get_state(job_id, mode).upper().startswith(ENDED)


def minutes(time: object) -> int:
    """As sbatch reads M, M:S, H:M:S, D-H, D-H:M and D-H:M:S. submitit takes only minutes."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(time))):
        raise InputError(f'time must be minutes, or as in "12:00:00" or "2-00"; got {time!r}.')
    days, parts = found[1], [int(part) for part in found[2].split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return 1440 * int(days or 0) + math.ceil(seconds / 60)


def make_executor(logs: Path, options: dict[str, Any]) -> submitit.SlurmExecutor:
    if not shutil.which("sbatch"):
        raise InputError("There is no sbatch here. Use a cluster's login node, or drop --slurm.")
    executor = submitit.SlurmExecutor(logs, max_num_timeout=MOST_REQUEUES)
    submitit.SlurmJob.watcher, options = Watcher(delay_s=60), DEFAULTS | options
    try:
        executor.update_parameters(**options | {"time": minutes(options["time"])})
    except (ValueError, TypeError) as error:
        raise InputError(f"In the grid's [slurm] table: {error}") from error
    return executor


def train_on_slurm(
    points: list[GridPoint], root: Path, executor: submitit.Executor
) -> Iterator[tuple[GridPoint, str | None]]:
    """Yields each point as it ends, with the reason if it failed."""
    try:
        jobs = executor.map_array(Requeued(), points, [root] * len(points))
    except FailedJobError as error:
        raise InputError(f"Slurm refused the jobs. Check the [slurm] table. {error}") from error
    log.info(
        "Submitted job %s; its logs are in %s. Ctrl+C ends the wait, and the jobs go on.",
        jobs[0].job_id.partition("_")[0],
        executor.folder,
    )
    point_of = {job.job_id: point for job, point in zip(jobs, points, strict=True)}
    for job in submitit.helpers.as_completed(jobs, poll_frequency=2):
        if job.exception():
            yield point_of[job.job_id], f"The job failed. See {job.paths.stderr}."
        else:
            yield point_of[job.job_id], job.result()
