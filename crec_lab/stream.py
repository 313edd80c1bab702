"""An online stream: each example comes once, and each task blurs into the next."""

from typing import NamedTuple

import numpy as np

from crec_lab.batching.sampling import cut_between_refs
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.errors import InputError


class Stream(NamedTuple):
    ids: np.ndarray  # the examples, in the order in which they arrive
    task: np.ndarray  # the task of each, which no method is told
    windows: list[list[int]]  # the same ids, cut into equal parts


def make_stream(benchmark: Benchmark, settings: Settings, seed: int, merged: bool) -> Stream:
    """Each image of a task gets a time within the task's span, plus Gaussian noise.

    Its refs arrive together, since they are each other's best negatives.
    """
    tasks = [split.ids["train"] for split in benchmark.tasks]
    ids, task = np.concatenate(tasks), np.repeat(range(len(tasks)), [*map(len, tasks)])
    if merged:
        ids, first = np.unique(ids, return_index=True)
        task = task[first]
    ref = benchmark.targets[ids]
    image = benchmark.objects.boxes.image[ref]
    visits, visit = np.unique(image * len(tasks) + task, return_inverse=True)

    generator = np.random.default_rng(seed)
    time = generator.random(len(visits))[visit]  # as a share of the stream
    if not merged:
        spans = np.bincount(task) / len(ids)
        time = spans.cumsum()[task] - time * spans[task]
        time += settings.blur * generator.normal(size=len(visits))[visit]
    order = np.lexsort((ref, time))

    windows = cut_between_refs(ids[order], ref[order], settings.windows)
    if len(windows) < settings.windows:
        raise InputError(
            f"{len(ids):,} training examples are too few for {settings.windows} windows. "
            "Set windows to a lower number."
        )
    return Stream(ids[order], task[order], windows)
