"""What is measured beside the accuracy: the kind of each error, and what a method keeps."""

from collections import deque
from typing import Any

import numpy as np
from torch import Tensor

from crec_lab.benchmark import Benchmark, TaskSplit
from crec_lab.evaluation import NO_CANDIDATE, Predictions, percent_by_task, predict
from crec_lab.lab.runs.state import numbers_by_place, state_of
from crec_lab.methods.method import Method
from crec_lab.methods.options import options_of
from crec_lab.trainer import Trainer

ONLY_FOR_EXPLORERS = ("assessed",)
_COLLECTION = list | tuple | set | frozenset | deque


def measure_stage(
    trainer: Trainer, evaluated: list[list[int]], own_ids: list[int]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What goes into the run's record, and each example's answer.

    `own_ids` are those of the task or window that was being trained.
    """
    benchmark, ids = trainer.benchmark, np.concatenate(evaluated)
    categories = np.stack([categories_of(benchmark, task) for task in benchmark.tasks])
    found = predict(trainer.model, benchmark, ids, categories.repeat([*map(len, evaluated)], 0))
    shares = {
        "accuracy": found.correct,
        "task_known": found.correct_if_limited,
        "wrong_kind": is_wrong_kind(benchmark, ids, found),
    }
    measures: dict[str, Any] = {
        name: percent_by_task(values, evaluated).tolist() for name, values in shares.items()
    }
    sums = np.nan_to_num(found.module_weights).sum(axis=0)
    old = np.setdiff1d(np.flatnonzero(trainer.loader.was_read), own_ids)
    measures["module_weights"] = (sums / sums.sum()).tolist() if sums.any() else []
    kept = max(old, stored_ids(trainer.method, benchmark, old), key=len)
    measures["old_examples_read"], measures["examples_kept"] = len(old), len(kept)
    measures["bytes"] = state_bytes(trainer.method, benchmark, kept)
    asked = {"ids": ids, "images": benchmark.objects.boxes.image[benchmark.targets[ids]]}
    return measures, asked | {"choice": found.choice, "correct": found.correct}


def categories_of(benchmark: Benchmark, task: TaskSplit) -> np.ndarray:
    """A mask: the categories that the task names, and those of its targets."""
    dataset, named = benchmark.dataset, set(task.supercategories)
    mask = np.array([bool(named & {c.name, c.supercategory}) for c in dataset.categories])
    for other in benchmark.tasks:  # a category that another task names has left its group
        mask &= [c.name in named or c.name not in other.supercategories for c in dataset.categories]
    mask[[dataset.examples[id].category for ids in task.ids.values() for id in ids]] = True
    return mask


def is_wrong_kind(benchmark: Benchmark, ids: np.ndarray, found: Predictions) -> np.ndarray:
    """For each example, whether the pick is wrong and of another category than the target."""
    wanted = benchmark.objects.boxes.category[benchmark.targets[ids]]
    picked = benchmark.candidates.boxes.category[found.choice]
    return ~found.correct & ((found.choice == NO_CANDIDATE) | (picked != wanted))


def stored_ids(method: Method, benchmark: Benchmark, replayed: np.ndarray) -> np.ndarray:
    """Those in `buffer`; without one, those in any place that has most of the replayed ids."""
    held = numbers_by_place(_memories(method))
    buffers = [ids for place, ids in held.items() if place[0] == "buffer"]
    stores = [ids for ids in held.values() if len(ids.intersection(replayed)) > len(replayed) / 2]
    kept: set[int] = max(buffers, key=len) if buffers else set().union(*stores)
    ids = np.array([*kept], int)
    return ids[(ids >= 0) & (ids < len(benchmark.targets))]


def state_bytes(method: Method, benchmark: Benchmark, old_examples: np.ndarray) -> int:
    """The method's attributes, and the words, boxes and features behind its old examples."""
    boxes, _, features = benchmark.objects
    images = np.unique(boxes.image[benchmark.targets[old_examples]])
    region = sum(
        rows[0].nbytes for rows in (boxes.xywh, boxes.category, features.low, features.high)
    )
    texts = [benchmark.dataset.examples[id].text for id in old_examples]
    attributes = [*_memories(method).values()]
    return _bytes([attributes, texts], {}) + region * int(boxes.count_in(images).sum())


def _memories(method: Method) -> dict[str, Any]:
    left_out = {*options_of(method), *ONLY_FOR_EXPLORERS}
    return {name: value for name, value in state_of(method).items() if name not in left_out}


def _bytes(value: Any, counted: dict[int, Any]) -> int:
    """`counted` has the tensors so far, by id(), so that one with two names counts once."""
    if isinstance(value, Tensor | np.ndarray):
        if id(value) in counted:
            return 0
        counted[id(value)] = value
        if isinstance(value, Tensor) and value.is_sparse:
            return value.coalesce().indices().nbytes + value.coalesce().values().nbytes
        return value.nbytes
    if isinstance(value, dict):  # its text keys are names, not memories
        value = [*value.values(), *(key for key in value if not isinstance(key, str))]
    if isinstance(value, _COLLECTION):
        return sum(_bytes(item, counted) for item in value)
    if isinstance(value, str):
        return len(value.encode(errors="replace"))
    return 0 if value is None else 8
