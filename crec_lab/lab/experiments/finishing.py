"""Trains the runs of some `RunSpec`s that are not saved yet."""

import logging
import pickle
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from copy import copy
from functools import partial

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError
from crec_lab.lab.experiments.pool import KILLED, in_workers
from crec_lab.lab.experiments.run_spec import RunSpec
from crec_lab.lab.runs.identity import library_now
from crec_lab.lab.runs.job import Job
from crec_lab.lab.runs.provenance import own_caveats
from crec_lab.lab.runs.rebuilding import remember
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.digests import benchmark_digest
from crec_lab.lab.support.machine import bytes_needed
from crec_lab.lab.support.places import PathLike
from crec_lab.lab.support.user_code import pickled_whole

log = logging.getLogger(__name__)


def finish(
    specs: list[RunSpec],
    benchmark: Benchmark,
    folder: PathLike | None,
    asked: int | None,
    observe: Callable[[list[Job]], AbstractContextManager[object]],
) -> list[Run]:
    """`asked` is the number of workers. The context `observe(jobs)` is open while they train."""
    content = benchmark_digest(benchmark)
    planned = (job for spec in specs for job in spec.jobs(benchmark, folder, content))
    jobs = list({(job.label, job.folder): job for job in planned}.values())
    for note in dict.fromkeys(filter(None, (job.note_on_reuse for job in jobs))):
        log.warning(note)
    if pending := [job for job in jobs if not job.is_done]:
        most = max(bytes_needed(job.code.method.kind, benchmark) for job in pending)
        workers = min(specs[0].workers(asked, most), len(pending))
        restarting = [job.label for job in pending if not job.may_reuse]
        with advice_on_interrupt(restarting), observe(pending):
            if workers > 1 and not pending[0].library.is_patched:
                _finish_in_workers(pending, workers)
            for job in pending:  # also those that a worker could not take
                try:
                    job.finish()
                except SystemExit as error:  # or the command would end as a success
                    raise InputError(f"{job.label} called sys.exit(). Raise an error.") from error
    runs = [job.result() for job in jobs]
    for job, run in zip(jobs, runs, strict=True):
        remember(run, (job.code.method.kind, job.code.backbone), benchmark)
    for caveat in dict.fromkeys(caveat for run in runs for caveat in own_caveats(run)):
        log.warning(caveat)
    return runs


@contextmanager
def advice_on_interrupt(restarting: list[str]) -> Iterator[None]:
    """Says what the same request would do. `restarting` names the runs that are never reused."""
    try:
        yield
    except KeyboardInterrupt as error:
        advice = "Run it again to carry on from the last save."
        if names := ", ".join(dict.fromkeys(restarting)):
            advice = f"If you run it again, {names} will start anew. Any other run carries on."
        error.add_note(advice)
        vars(error)["_render_traceback_"] = lambda: [f"Interrupted. {advice}"]  # for IPython
        raise


def _finish_in_workers(jobs: list[Job], workers: int) -> None:
    sent, calls = [], []
    for job in jobs:
        with suppress(pickle.PicklingError, TypeError):  # such a job stays in this process
            code, rest = pickled_whole(job.code), copy(job)
            del rest.code
            calls.append(partial(_finish_there, rest, code))
            sent.append(job)
    with closing(in_workers(calls, workers)) as ended:
        position, reason = next((outcome for outcome in ended if outcome[1]), (0, None))
    if reason == KILLED:
        raise InputError(KILLED)
    if reason:
        sent[position].finish()  # here, so that its error comes with the user's own traceback


def _finish_there(job: Job, code: bytes) -> None:
    """A worker lacks the constants that the caller has changed in the library."""
    if library_now() == job.library:
        job.code = pickle.loads(code)
        job.finish()
