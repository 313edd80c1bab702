"""Splits a dataset into tasks by the supercategory of each target, by its words, or by ids."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from crec_lab.benchmark import TaskSplit
from crec_lab.data.dataset import OWN_DATA, SPLITS, Dataset
from crec_lab.errors import InputError, require_choice, require_integer
from crec_lab.lab.datasets.scenarios import SCENARIOS, is_scenario, task_names

if TYPE_CHECKING:
    import pandas as pd

Grouping = int | str | Sequence[str | Sequence[str]] | Mapping[str, Iterable[int]] | None

PAPER_TASKS = {
    5: "person, kitchen+food, animal, indoor+appliance+furniture+electronic, "
    "outdoor+vehicle+sports+accessory",
    10: "food, indoor, sports, person, animal, vehicle, furniture, accessory, electronic, kitchen",
}
COCO_SUPERCATEGORIES = frozenset(PAPER_TASKS[5].replace("+", ", ").split(", "))


def split_into_tasks(dataset: Dataset, tasks: Grouping = None) -> list[TaskSplit]:
    """`tasks` is 5, 10, or groups in order: "person, animal+food" or a list of lists.

    A group may name categories too. What is in no group is never a target, but remains as a
    distractor. The default is 5, and for a user's own data one task for each supercategory.
    A dict gives each task's name and its examples' ids, of all splits together. The scenes also
    have the streams "languages" and "clues".
    """
    if isinstance(tasks, Mapping) and tasks:
        return [_task_of_ids(dataset, name, ids) for name, ids in tasks.items()]
    if is_scenario(dataset, tasks):
        scenario = str(tasks)
        names = np.array(task_names(dataset.original or dataset, scenario))
        return [_task_of_ids(dataset, n, np.flatnonzero(names == n)) for n in SCENARIOS[scenario]]
    groups = _groups(dataset, tasks)
    splits = [TaskSplit("+".join(g), g, {split: [] for split in SPLITS}) for g in groups]
    task_of = {name: task for task in splits for name in task.supercategories}
    for id, example in enumerate(dataset.examples):
        category = dataset.categories[example.category]
        if task := task_of.get(category.name) or task_of.get(category.supercategory):
            task.ids[example.split].append(id)
    return splits


def in_order(tasks: list[TaskSplit], order: str | int) -> list[TaskSplit]:
    """`order` is "given", "reversed", or the seed of a random order."""
    if isinstance(order, str):
        if order not in ("given", "reversed"):
            raise InputError(
                f'order must be "given", "reversed" or a seed such as 1; got {order!r}.'
            )
        return tasks if order == "given" else tasks[::-1]
    require_integer("The seed of an order", order, 0)
    draw = random.Random(order).random  # the one draw that Python keeps the same in all versions
    return sorted(tasks, key=lambda _: draw())


def count_tasks(dataset: Dataset, tasks: Grouping = None) -> "pd.DataFrame":
    """Counts the expressions, refs and images of a `dataset`, as the paper's Table I does.

    `tasks` is as in `load_benchmark`. Returns a DataFrame with a row for each split and task.
    """
    import pandas as pd  # here, so that a worker need not load it

    rows = []
    splits = split_into_tasks(dataset, tasks)
    for split in SPLITS:
        for number, task in enumerate(splits, start=1):
            examples = [dataset.examples[id] for id in task.ids[split]]
            refs = {example.ref_id for example in examples}
            images = {example.image for example in examples}
            rows.append((split, number, task.name, len(examples), len(refs), len(images)))
    return pd.DataFrame(rows, columns=["split", "task", "name", "expressions", "refs", "images"])


def _task_of_ids(dataset: Dataset, name: str, given: Iterable[int]) -> TaskSplit:
    ids, count = np.array([*given] if isinstance(given, Iterable) else None), len(dataset.examples)
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A task's name must be text; got {name!r}.")
    if ids.ndim != 1 or ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= count:
        raise InputError(
            f"The task {name!r} needs a list of at least one id: whole numbers from 0 to "
            f"{count - 1}, which are positions in dataset.examples."
        )
    task = TaskSplit(name, (), {split: [] for split in SPLITS})
    for id in np.unique(ids).tolist():
        task.ids[dataset.examples[id].split].append(id)
    return task


def _groups(dataset: Dataset, tasks: Grouping) -> list[tuple[str, ...]]:
    known = {name for c in dataset.categories for name in (c.supercategory, c.name) if name}
    if tasks is None:
        tasks = _own_tasks(dataset) if dataset.name == OWN_DATA else 5
    if isinstance(tasks, int) or (isinstance(tasks, str) and tasks.strip().isdecimal()):
        tasks = _paper_tasks(dataset, int(tasks))
        known |= COCO_SUPERCATEGORIES
    try:
        listed = tasks.split(",") if isinstance(tasks, str) else tasks
        groups = [
            tuple(name.strip() for name in (group.split("+") if isinstance(group, str) else group))
            for group in listed
        ]
    except (TypeError, AttributeError) as error:
        raise InputError(f"tasks must be 5, 10 or groups of names; got {tasks!r}.") from error
    if not groups or not all(groups):
        raise InputError("Give at least one task, and at least one supercategory for each.")
    for name, count in Counter(name for group in groups for name in group).items():
        require_choice("supercategory or category", name, sorted(known))
        if count > 1:
            raise InputError(f"The supercategory {name!r} is listed {count} times. Keep one.")
    return groups


def _own_tasks(dataset: Dataset) -> list[list[str]]:
    """A category without a supercategory is a task of its own."""
    targets = [dataset.categories[at] for at in sorted({e.category for e in dataset.examples})]
    names = [
        c.name if c.supercategory.lower() in ("", "none") else c.supercategory for c in targets
    ]
    # Roboflow adds a category that is the parent of all the others.
    if len(set(names)) == 1 and any(c.name == names[0] for c in dataset.categories):
        names = [category.name for category in targets]
    return [[name] for name in dict.fromkeys(names)]


def _paper_tasks(dataset: Dataset, count: int) -> str:
    if count not in PAPER_TASKS:
        raise InputError(
            f"The paper has 5 or 10 tasks, not {count}. For other tasks, list their "
            "supercategories in order, as in 'person,animal+vehicle,food'."
        )
    targets = Counter(dataset.categories[e.category].supercategory for e in dataset.examples)
    unknown = [f"{name!r} ({n})" for name, n in targets.items() if name not in COCO_SUPERCATEGORIES]
    if unknown:
        raise InputError(
            f"{dataset.name} has expressions for supercategories that COCO lacks: "
            f"{', '.join(unknown)}. List your own tasks, as in 'person,animal+vehicle,food'."
        )
    return PAPER_TASKS[count]


def short_name(task: str) -> str:
    """ "indoor+appliance+furniture" becomes "indoor etc."; a short name stays."""
    first, *others = task.split("+")
    return f"{first} etc." if others and len(task) > 12 else task
