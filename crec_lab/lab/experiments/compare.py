"""`run` and `compare`: from names and settings to finished runs."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pickle import PicklingError
from typing import Any

from joblib.externals.loky import BrokenProcessPool

from crec_lab.benchmark import Benchmark
from crec_lab.config import DEFAULT_METHODS
from crec_lab.lab.benchmarks import load_benchmark
from crec_lab.lab.experiments.pool import in_workers
from crec_lab.lab.experiments.request import MethodLike, Methods, Request
from crec_lab.lab.methods import bytes_needed
from crec_lab.lab.runs.job import Job
from crec_lab.lab.runs.loaded import remember
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.files import PathLike
from crec_lab.lab.views.progress import show_progress

log = logging.getLogger(__name__)


def run(
    method: MethodLike,
    benchmark: Benchmark | None = None,
    *,
    seed: int = 0,
    name: str | None = None,
    preset: str = "laptop",
    folder: PathLike | None = None,
    progress: bool = True,
    **overrides: Any,
) -> Run:
    """Trains one method through the tasks, or returns the saved run if nothing has changed.

    `method` is a name, "file.py:Class", or a subclass of Method or an instance of one.
    `overrides` are settings (`epochs=2`, `backbone=MyNet`), options of the method (`strength=10`),
    `reuse=True` or `False`, and `on_step=`, a function of the step, the task's name and the loss.
    Runs are kept in `folder`, by default in the cache.
    """
    request = Request({name: method} if name else [method], [seed], preset, overrides)
    request.workers(1)  # checked before any long wait
    return finish(request, benchmark or load_benchmark(), folder, 1, progress)[0]


def compare(
    methods: Methods = DEFAULT_METHODS,
    benchmark: Benchmark | None = None,
    *,
    seeds: Iterable[int] = (0,),
    workers: int | None = None,
    preset: str = "laptop",
    folder: PathLike | None = None,
    progress: bool = True,
    **overrides: Any,
) -> list[Run]:
    """`run` for each method and seed, in parallel. A dict of methods gives them its names.

    An override reaches each method that has such an option.
    """
    request = Request(methods, seeds, preset, overrides)
    request.workers(workers)  # checked before any long wait
    return finish(request, benchmark or load_benchmark(), folder, workers, progress)


def finish(
    request: Request,
    benchmark: Benchmark,
    folder: PathLike | None,
    asked: int | None,
    progress: bool,
) -> list[Run]:
    jobs = request.jobs(benchmark, folder)
    for note in dict.fromkeys(filter(None, (job.note_on_reuse for job in jobs))):
        log.warning(note)
    if pending := [job for job in jobs if not job.is_done]:
        workers = request.workers(asked, max(bytes_needed(j.method, benchmark) for j in pending))
        with _without_traceback(), show_progress(pending) if progress else nullcontext():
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
    with closing(in_workers(calls, workers)) as ended:
        for _, error in ended:
            # Those two mean that the user's code could not be sent, or not be imported there.
            if error and not isinstance(error, PicklingError | BrokenProcessPool):
                raise error


def _finish_if_same_code(job: Job) -> None:
    """A worker imports the user's modules from disk, where they may differ from the caller's."""
    if job.code_now() == job.code:
        job.finish()
