"""The last exercise has no right answer, only rules. A miniature run shows whether they hold."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

from crec_lab.batching.sampling import batch_count
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.course.exercise import Verdict, place_of
from crec_lab.lab.benchmarks import load_benchmark
from crec_lab.lab.experiments.compare import run
from crec_lab.lab.models import settings_for
from crec_lab.lab.runs.identity import class_digest
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.sources import benchmark_of
from crec_lab.methods.method import Method
from crec_lab.trainer import plan_tasks

CAPACITY = 120
# Whole tasks, since a buffer may grow with them; but few steps.
MINIATURE: dict[str, Any] = {"width": 8, "epochs": 1, "batch_size": 400, "progress": False}


class OwnMethod:
    reference = "er"

    def judge(self, answer: Any) -> Verdict:
        if not (isinstance(answer, type) and issubclass(answer, Method)) or answer.merges_tasks:
            return Verdict("wrong", "Subclass crec_lab.Method, or any method of the lab but Joint.")
        benchmark = _miniature()
        with TemporaryDirectory() as folder:
            try:
                trial = run(answer, benchmark, folder=folder, **MINIATURE)
            except NotImplementedError:
                return Verdict("not attempted")
            except Exception as error:
                return Verdict("wrong", f"A miniature run raised {error!r}{place_of(error)}")
            advice = _broken_rule(trial, benchmark, Settings(**trial.settings))
            advice = advice or _unused_buffer(trial, benchmark)
        return Verdict("wrong", advice) if advice else Verdict("right")


def review(runs: Run | Iterable[Run], method: type[Method]) -> None:
    """Says whether these runs of your method keep the rules, and are of its present code."""
    runs = [runs] if isinstance(runs, Run) else runs
    own = [run for run in runs if run.code.get("method", "").endswith(f":{method.__qualname__}")]
    if not own:
        print(f"○ These runs are not of {method.__name__}.")
    elif any(run.code["classes"][0] != class_digest(method) for run in own):
        print(f"✗ Stale: {method.__name__} has changed since these runs. Train it again.")
    else:
        benchmark = benchmark_of(own[0], None)
        usual = settings_for(benchmark, "laptop", {})
        broken = (_broken_rule(run, benchmark, usual) for run in own)
        advice = next(filter(None, broken), None)
        print(f"✗ {advice}" if advice else f"These runs of {method.__name__} keep the rules.")


def _broken_rule(trial: Run, benchmark: Benchmark, usual: Settings) -> str | None:
    read = max(stage["old_examples_read"] for stage in trial.stages)
    held = max(read, *map(len, _buffers(trial)))
    if held > CAPACITY:
        return f"It uses {held} old examples, and the limit is {CAPACITY}. Trim the old tasks too."
    plan = plan_tasks(benchmark, usual, merged=False)
    allowed = sum(task.epochs * batch_count(len(task.ids), usual.batch_size) for task in plan)
    steps = sum(stage["steps"] for stage in trial.stages)
    if steps > 1.1 * allowed:
        return f"It takes {steps / allowed:.1f} times finetuning's steps. Leave the epochs alone."
    if trial.settings["width"] != usual.width:
        return f"Its model has the width {trial.settings['width']}. Leave the model as it is."
    return None


def _unused_buffer(trial: Run, benchmark: Benchmark) -> str | None:
    if not (buffer := _buffers(trial)[-1]):
        return "It remembers no examples. Put their ids into the list self.buffer."
    if not any(stage["old_examples_read"] for stage in trial.stages):
        return "The buffer is never replayed. Subclass crec_lab.Replay, or override make_batch."
    if set(buffer) <= set(benchmark.tasks[-1].ids["train"]):
        return "The buffer holds the last task alone. Keep some examples of the earlier ones."
    return None


def _buffers(trial: Run) -> list[list[int]]:
    states = (trial.checkpoint(stage)["method"] for stage in range(1, len(trial.stages)))
    return [[int(id) for id in state.get("buffer", [])] for state in states]


@cache
def _miniature() -> Benchmark:
    whole = load_benchmark()
    tasks = [
        replace(task, ids=task.ids | {split: task.ids[split][:4] for split in ("val", "test")})
        for task in whole.tasks
    ]
    return replace(whole, tasks=tasks)
