"""`run` and `compare`: they train methods, show the progress, and return the runs."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.config import DEFAULT_METHODS
from crec_lab.lab.experiments.finishing import finish
from crec_lab.lab.experiments.run_spec import MethodLike, Methods, RunSpec
from crec_lab.lab.loading import load_benchmark
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.places import PathLike
from crec_lab.lab.views.progress import show_progress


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
    """Trains one method through the tasks.

    The lab's own methods are trained once, and their saved run is returned after that. Your own
    code is trained each time, unless you pass `reuse=True`.

    Args:
        method: a name such as "dmm", "file.py:Class", or a subclass or instance of `Method`.
        benchmark: by default the built-in scenes.
        seed: fixes all random choices.
        name: what tables and figures call the run.
        preset: "laptop" or "paper".
        folder: where the run is saved; by default the cache.
        progress: whether to show a bar, and in a notebook a live curve.
        **overrides: settings (`epochs=2`, `backbone=MyNet`), options of the method
            (`strength=10`), `reuse=True` or `False`, and `on_step`, a function that gets each
            step's number, task name and loss.

    Returns:
        A `Run`.
    """
    spec = RunSpec({name: method} if name else [method], [seed], preset, overrides)
    spec.workers(1)  # checked before any long wait
    observe = show_progress if progress else nullcontext
    return finish(spec, benchmark or load_benchmark(), folder, 1, observe)[0]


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
    """Trains each method with each seed, in parallel.

    `benchmark`, `preset`, `folder`, `progress` and `overrides` are as in `run`. An option reaches
    each method that has it.

    Args:
        methods: a list of what `run` takes, or a dict whose keys name the runs.
        seeds: such as [0, 1, 2].
        workers: how many runs to train at once; by default one for each core, at most 4.

    Returns:
        A list with a `Run` for each method and seed.
    """
    spec = RunSpec(methods, seeds, preset, overrides)
    spec.workers(workers)  # checked before any long wait
    observe = show_progress if progress else nullcontext
    return finish(spec, benchmark or load_benchmark(), folder, workers, observe)
