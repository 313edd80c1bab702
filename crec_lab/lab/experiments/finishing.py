"""Trains the runs of a `RunSpec` that are not saved yet."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pickle import PicklingError

from joblib.externals.loky import BrokenProcessPool

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError
from crec_lab.lab.experiments.pool import KILLED, in_workers
from crec_lab.lab.experiments.run_spec import RunSpec
from crec_lab.lab.runs.class_lookup import remember
from crec_lab.lab.runs.job import Job
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.machine import bytes_needed
from crec_lab.lab.support.places import PathLike

log = logging.getLogger(__name__)


def finish(
    spec: RunSpec,
    benchmark: Benchmark,
    folder: PathLike | None,
    asked: int | None,
    observe: Callable[[list[Job]], AbstractContextManager[object]],
) -> list[Run]:
    """`asked` is the number of workers. The context `observe(jobs)` is open while they train."""
    jobs = spec.jobs(benchmark, folder)
    for note in dict.fromkeys(filter(None, (job.note_on_reuse for job in jobs))):
        log.warning(note)
    if pending := [job for job in jobs if not job.is_done]:
        workers = spec.workers(asked, max(bytes_needed(j.method, benchmark) for j in pending))
        with _without_traceback(), observe(pending):
            if min(workers, len(pending)) > 1:
                _finish_in_workers(pending, min(workers, len(pending)))
            for job in pending:  # also those that a worker could not take
                job.finish()
    for job in jobs:
        remember(job.folder, (type(job.method), job.backbone), job.content, benchmark)
    runs = [job.result() for job in jobs]
    for caveat in dict.fromkeys(caveat for run in runs for caveat in run.data["caveats"]):
        if caveat not in benchmark.caveats:
            log.warning(caveat)
    return runs


@contextmanager
def _without_traceback() -> Iterator[None]:
    """IPython shows an error as its `_render_traceback_` says."""
    try:
        yield
    except KeyboardInterrupt as error:
        advice = "Interrupted. Run the cell again to carry on from the last save."
        vars(error)["_render_traceback_"] = lambda: [advice]
        raise


def _finish_in_workers(jobs: list[Job], workers: int) -> None:
    calls = [partial(_finish_if_same_code, job) for job in jobs]
    # Those two errors mean that the user's code could not be sent, or not be imported there.
    with suppress(PicklingError, BrokenProcessPool), closing(in_workers(calls, workers)) as ended:
        position, reason = next((outcome for outcome in ended if outcome[1]), (0, None))
        if reason == KILLED:
            raise InputError(KILLED)
        with warnings.catch_warnings(action="ignore"):  # about the calls that are now cancelled
            ended.close()
        if reason:
            jobs[position].finish()  # here, so that its error comes with the user's own traceback


def _finish_if_same_code(job: Job) -> None:
    """A worker imports the user's modules from disk, where they may differ from the caller's."""
    if job.code_now() == job.code:
        job.finish()
