"""`run`, `compare` and `tune`: they train methods, show the progress, and return the runs."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from itertools import product
from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.config import DEFAULT_METHODS
from crec_lab.errors import InputError
from crec_lab.lab.analysis.differences import note_on_stopping
from crec_lab.lab.experiments.finishing import finish
from crec_lab.lab.experiments.run_spec import MethodLike, Methods, RunSpec
from crec_lab.lab.loading import load_benchmark
from crec_lab.lab.runs.run import Run
from crec_lab.lab.runs.trials import describe_search, searches, without_rejected
from crec_lab.lab.support.places import PathLike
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
    return finish([spec], benchmark or load_benchmark(), folder, 1, observe)[0]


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
    each method that has it. If no continual method is clearly above "first-task", it says so.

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
    runs = finish([spec], benchmark or load_benchmark(), folder, workers, observe)
    if note := note_on_stopping(runs):
        log.warning(note)
    return runs


def tune(
    methods: Any,
    benchmark: Benchmark | None = None,
    *,
    seeds: Iterable[int] = (0,),
    workers: int | None = None,
    preset: str = "laptop",
    folder: PathLike | None = None,
    progress: bool = True,
    **overrides: Any,
) -> list[Run]:
    """Tries several values of an option or a setting, and chooses by the mean LA on val.

    It prints what it tried, and says if the best value is the lowest or the highest. `benchmark`,
    `seeds`, `workers`, `preset`, `folder` and `progress` are as in `compare`.

    Args:
        methods: one method, or several. One that lacks the option is trained once, as a baseline.
        **overrides: as in `run`. Each list is tried, as in `strength=[1, 3, 10]`.

    Returns:
        A list with the best `Run` for each method and seed. Its metrics are those on test.
    """
    axes = {name: values for name, values in overrides.items() if isinstance(values, list)}
    if not axes or not all(axes.values()):
        raise InputError("Give a list of values to try, as in strength=[1, 3, 10].")
    methods = methods if isinstance(methods, list | tuple | Mapping) else [methods]
    choices = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    seeds = list(seeds)
    specs = [RunSpec(methods, seeds, preset, overrides | choice, [*axes]) for choice in choices]
    observe = show_progress if progress else nullcontext
    trials = finish(specs, benchmark or load_benchmark(), folder, workers, observe)
    print(*map(describe_search, searches(trials)), sep="\n")
    return without_rejected(trials)
