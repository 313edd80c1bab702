"""The last exercise has no right answer, only rules. A miniature run shows whether they hold."""

import random
from dataclasses import replace
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

from crec_lab.benchmark import Benchmark, load_benchmark
from crec_lab.course.exercise import Verdict
from crec_lab.experiments.compare import run
from crec_lab.methods.method import Method
from crec_lab.runs.run import Run

CAPACITY = 120
MINIATURE: dict[str, Any] = {"width": 8, "epochs": 1, "batch_size": 75, "progress": False}


class OwnMethod:
    reference = "er"

    def judge(self, answer: Any, seed: int | None = None) -> Verdict:
        if not (isinstance(answer, type) and issubclass(answer, Method)) or answer.merges_tasks:
            return Verdict("wrong", "Subclass crec_lab.Method, or any method of the lab but Joint.")
        benchmark = _miniature(seed or 0)
        with TemporaryDirectory() as folder:
            try:
                trial = run(answer, benchmark, folder=folder, **MINIATURE)
            except NotImplementedError:
                return Verdict("not attempted")
            except Exception as error:
                return Verdict("wrong", f"A miniature run raised {error!r}")
            advice = _broken_rule(trial, benchmark)
        return Verdict("wrong", advice) if advice else Verdict("right")


def _broken_rule(trial: Run, benchmark: Benchmark) -> str | None:
    states = [trial.checkpoint(stage)["method"] for stage in range(1, len(trial.stages))]
    buffers = [[int(id) for id in state.get("buffer", [])] for state in states]
    read = max(stage["old_examples_read"] for stage in trial.stages)
    if (held := max(read, *map(len, buffers))) > CAPACITY:
        return f"It uses {held} old examples, and the limit is {CAPACITY}. Trim the old tasks too."
    if not buffers[-1]:
        return "It remembers no examples. Put their ids into the list self.buffer."
    if not read:
        return "The buffer is never replayed. Subclass crec_lab.Replay, or override make_batch."
    if set(buffers[-1]) <= set(benchmark.tasks[-1].ids["train"]):
        return "The buffer holds the last task alone. Keep some examples of the earlier ones."
    return None


@cache
def _miniature(seed: int) -> Benchmark:
    whole, counts = load_benchmark(), {"train": 150, "val": 4, "test": 4}
    tasks = [
        replace(task, ids={split: ids[: counts[split]] for split, ids in task.ids.items()})
        for task in random.Random(seed).sample(whole.tasks, 3)
    ]
    return replace(whole, tasks=tasks)
