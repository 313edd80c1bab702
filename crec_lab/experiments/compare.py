"""`run` and `compare`: from names and settings to finished runs."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from joblib import Parallel, delayed

from crec_lab._support.files import PathLike
from crec_lab.benchmark import Benchmark, load_benchmark
from crec_lab.config import DEFAULT_METHODS
from crec_lab.experiments.request import MethodLike, Methods, Request
from crec_lab.runs.job import Job
from crec_lab.runs.run import Run
from crec_lab.views.progress import show_progress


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

    `method` is a name, or a subclass of Method or an instance of one. `overrides` are settings
    (`epochs=2`) and options of the method (`strength=10`). Runs are kept in `folder`, by default
    in the cache.
    """
    request = Request({name: method} if name else [method], [seed], preset, overrides)
    workers = request.workers(1)
    return finish(request.jobs(benchmark or load_benchmark(), folder), workers, progress)[0]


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
    workers = request.workers(workers)
    return finish(request.jobs(benchmark or load_benchmark(), folder), workers, progress)


def finish(jobs: list[Job], workers: int, progress: bool) -> list[Run]:
    if pending := [job for job in jobs if not job.is_done]:
        with show_progress(pending) if progress else nullcontext():
            parallel = Parallel(min(workers, len(pending)), batch_size=1)
            parallel(delayed(job.result)() for job in pending)
    return [job.result() for job in jobs]
