"""Finds the data behind saved runs."""

import json
import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from crec_lab.benchmark import Benchmark
from crec_lab.data.vocabulary import Vocabulary
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.benchmarks import load_benchmark
from crec_lab.lab.runs.loaded import BENCHMARKS
from crec_lab.lab.runs.names import comparable
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.digests import benchmark_digest

log = logging.getLogger(__name__)


def benchmark_of(run: Run, given: Benchmark | None) -> Benchmark:
    content = run.data.get("content", "")  # format 1 has none
    try:
        benchmark = given or BENCHMARKS.get(content) or _load(json.dumps(run.data["source"]))
    except InputError as error:
        raise InputError(
            f"{error} If the run's data has moved, or its features are your own, pass "
            "benchmark=load_benchmark(...)."
        ) from error
    saved = run.data["vocabulary"]
    if "any_script" not in saved or saved["max_tokens"] != benchmark.vocabulary.max_tokens:
        # Its words were cut another way.
        benchmark = replace(benchmark, vocabulary=Vocabulary.from_record(saved))
    if benchmark.fingerprint != run.data["fingerprint"]:
        raise InputError(
            "This run was trained on other data, tasks or features. Pass the benchmark that it "
            "used: load_benchmark(**run.data['source'])."
        )
    if content and content != benchmark_digest(benchmark):
        log.warning(
            "%s was trained on other task ids or feature values than these, so its model may "
            "answer differently here. If you edited them, pass that benchmark as benchmark=.",
            run.method,
        )
    return benchmark


def one_seed(runs: Run | Iterable[Run], seed: int | None) -> dict[str, Run]:
    """The runs of that seed, by method. The default is the seed that most methods have."""
    runs = comparable(runs)
    seeds = sorted(run.seed for run in runs)
    seed = max(seeds, key=seeds.count) if seed is None else seed
    require_choice("seed", str(seed), [str(known) for known in dict.fromkeys(seeds)])
    return {run.method: run for run in runs if run.seed == seed}


def remembers_nothing(run: Run) -> bool:
    """As finetuning does, under whatever name."""
    return not run.joint and not run.checkpoint()["method"]


def story_order(runs: dict[str, Run]) -> list[str]:
    """The method that forgets, then DMM, then the others from best to worst, and joint last."""

    def place(name: str) -> tuple[bool, bool, bool, float]:
        run = runs[name]
        return run.joint, not remembers_nothing(run), name != "dmm", -run.metrics()["LA"]

    return sorted(runs, key=place)


def require_stage(run: Run, after_task: int) -> int:
    """Counts negative numbers from the end."""
    last = len(run.stages) - 1
    stage = after_task + last + 1 if after_task < 0 else after_task
    if not 1 <= stage <= last:
        raise InputError(f"{run.method} has checkpoints after tasks 1 to {last}, not {after_task}.")
    return stage


@lru_cache(maxsize=2)
def _load(source: str) -> Benchmark:
    return load_benchmark(**json.loads(source))
