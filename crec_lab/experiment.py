"""`run` and `compare`: from names and settings to finished runs."""

import logging
from collections.abc import Iterable
from typing import Any

from joblib import Parallel, cpu_count, delayed
from tqdm.auto import tqdm

from crec_lab.benchmark import Benchmark, load_benchmark
from crec_lab.config import DEFAULT_METHODS
from crec_lab.errors import require_integer
from crec_lab.files import PathLike
from crec_lab.jobs import Job
from crec_lab.request import MethodLike, Methods, Request
from crec_lab.runs import Run

MOST_WORKERS = 4  # by default; each takes about half a gigabyte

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

    `method` is a name, or a subclass of Method or an instance of one. `overrides` are settings
    (`epochs=2`) and options of the method (`strength=10`). Runs are kept in `folder`, by default
    in the cache.
    """
    request = Request({name: method} if name else [method], [seed], preset, overrides)
    return finish(request.jobs(benchmark or load_benchmark(), folder), 1, progress)[0]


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
    return finish(request.jobs(benchmark or load_benchmark(), folder), workers, progress)


def finish(jobs: list[Job], workers: int | None, progress: bool) -> list[Run]:
    workers = _default_workers(jobs) if workers is None else workers
    require_integer("workers", workers, 1)
    pending = [job for job in jobs if not job.is_done]
    workers = min(workers, len(pending))
    hidden = None if progress and pending else True  # None: hidden only in a log file
    shape = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(
        desc="Training", total=len(pending), bar_format=shape, leave=False, disable=hidden
    ) as bar:

        def here(job: Job) -> Run:
            bar.set_description(f"{job.name}, seed {job.seed}")
            done = round(bar.n)
            return job.result(lambda share, _: bar.update(done + share - bar.n))

        if workers > 1:
            parallel = Parallel(workers, return_as="generator_unordered", batch_size=1)
            results = parallel(delayed(job.result)() for job in pending)
        else:
            results = map(here, pending)
        for done, result in enumerate(results, start=1):
            bar.update(done - bar.n)
            if bar.disable:
                log.info("Trained %d of %d: %s", done, len(pending), result)
    return [job.result() for job in jobs]


def _default_workers(jobs: list[Job]) -> int:
    """Small models gain more from one run a core than from many cores a run."""
    settings = jobs[0].settings
    if settings.device != "cpu" or settings.threads == 0:
        return 1
    return max(1, min(cpu_count() // settings.threads, MOST_WORKERS))
