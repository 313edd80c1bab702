"""The rules for a student's own method, as a finished run shows them."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from crec_lab.batching.sampling import batch_count
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.lab.runs.measures import ONLY_FOR_EXPLORERS
from crec_lab.lab.runs.run import Run
from crec_lab.trainer import plan_tasks

CAPACITY = 120


def broken_rules(trial: Run, benchmark: Benchmark, usual: Settings) -> Iterator[str]:
    states = [trial.checkpoint(stage)["method"] for stage in range(1, len(trial.stages))]
    buffers = [[int(id) for id in state.get("buffer", [])] for state in states]
    read = max(stage["old_examples_read"] for stage in trial.stages)
    if (held := max(read, *map(len, buffers))) > CAPACITY:
        yield f"It uses {held} old examples, and the limit is {CAPACITY}. Trim the old tasks too."
    yield from _hoarding(states, buffers, benchmark)

    plan = plan_tasks(benchmark, usual, merged=False)
    allowed = sum(task.epochs * batch_count(len(task.ids), usual.batch_size) for task in plan)
    steps = sum(stage["steps"] for stage in trial.stages)
    if steps > 1.1 * allowed:
        yield f"It takes {steps / allowed:.1f} times finetuning's steps. Leave the epochs alone."
    if trial.settings["width"] != usual.width:
        yield f"Its model has the width {trial.settings['width']}. Leave the model as it is."

    if buffers[-1] and not read:
        yield "The buffer is never replayed. Subclass crec_lab.Replay, or override make_batch."
    if buffers[-1] and set(buffers[-1]) <= set(benchmark.tasks[-1].ids["train"]):
        yield "The buffer holds the last task alone. Keep some examples of the earlier ones."


def _hoarding(
    states: list[dict[str, Any]], buffers: list[list[int]], benchmark: Benchmark
) -> Iterator[str]:
    seen: set[int] = set()
    before: list[int] = []
    for task, state, buffer in zip(benchmark.tasks, states, buffers, strict=True):
        seen |= set(task.ids["train"])
        if not seen.issuperset(buffer):
            yield (
                "The buffer holds numbers that are no ids of the tasks so far. Are they positions? "
                "The example at position k has the id task.ids[k]."
            )
        for name in sorted(state.keys() - set(ONLY_FOR_EXPLORERS)):
            kept = set(_listed_numbers(state[name]))  # categories and counts may be among them
            if len(kept) > 2 * CAPACITY and kept <= seen:
                yield f"self.{name} keeps {len(kept)} old ids. The limit is {CAPACITY} in all."
        if not set(buffer) <= {*before, *task.ids["train"]}:
            yield (
                "An old example enters the buffer after its task, so it was kept somewhere else. "
                "Choose among self.buffer and task.ids alone."
            )
        before = buffer


def _listed_numbers(value: Any) -> Iterator[int]:
    """The whole numbers in lists, sets and keys. A dict's own values are mostly counts."""
    if isinstance(value, Tensor | np.ndarray):
        value = value.tolist() if value.ndim == 1 else []
    if isinstance(value, dict):
        value = [*value, *(item for item in value.values() if not isinstance(item, int))]
    for item in value if isinstance(value, list | tuple | set | frozenset | deque) else ():
        yield from [item] if isinstance(item, int) else _listed_numbers(item)
