"""The rules for a student's own method, as a finished run shows them."""

from collections.abc import Iterator
from typing import Any

from crec_lab.batching.sampling import batch_count
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.lab.runs.measures import ONLY_FOR_EXPLORERS
from crec_lab.lab.runs.run import Run
from crec_lab.lab.runs.state import Location, numbers_by_place
from crec_lab.trainer import plan_tasks

STREAM, CAPACITY = "clues", 20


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
    trained = [set(task.ids["train"]) for task in benchmark.tasks]
    seen = [set().union(*trained[:stage]) for stage in range(1, len(trained) + 1)]
    if not all(map(set.issuperset, seen, buffers)):
        yield (
            "The buffer holds numbers that are no ids of the tasks so far. Are they positions? "
            "The example at position k has the id task.ids[k]."
        )
    for lists in _lists_of_ids(states, seen):
        if len(kept := set().union(*lists.values())) > CAPACITY:
            names = " and ".join(sorted({f"self.{path[0]}" for path in lists}))
            yield (
                f"It keeps {len(kept)} old ids in {names}. The limit is {CAPACITY}, and it counts "
                "all that you keep."
            )
    for before, buffer, new in zip([[], *buffers], buffers, trained, strict=False):
        if not set(buffer) <= {*before, *new}:
            yield (
                "An old example enters the buffer after its task, so it was kept somewhere else. "
                "Choose among self.buffer and task.ids alone."
            )


def _lists_of_ids(
    states: list[dict[str, Any]], seen: list[set[int]]
) -> list[dict[Location, set[int]]]:
    """After each task, the example ids that the method keeps, by where it keeps them.

    Categories and counts are whole numbers too. But ids name examples of the tasks so far after
    every task, and there are more of them than one for each task.
    """
    memories = ({k: v for k, v in state.items() if k not in ONLY_FOR_EXPLORERS} for state in states)
    stages = [numbers_by_place(memory) for memory in memories]

    def has_ids(path: Location) -> bool:
        numbers = [lists.get(path, set()) for lists in stages]
        return all(map(set.issuperset, seen, numbers)) and max(map(len, numbers)) > len(stages)

    return [{path: ids for path, ids in lists.items() if has_ids(path)} for lists in stages]
