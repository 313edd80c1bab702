"""The widget for regrouping and browsing the tasks."""

import json
import re
from collections.abc import Mapping
from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.data.dataset import SPLITS, Dataset
from crec_lab.lab.datasets.scenarios import as_worded_in
from crec_lab.lab.datasets.tasks import Grouping, short_name, split_into_tasks
from crec_lab.lab.features.feature_options import choose_options
from crec_lab.lab.support.places import cache_folder
from crec_lab.lab.support.records import prepared
from crec_lab.lab.views.explorers.explorer import Explorer, View, dropdown, slider
from crec_lab.lab.views.figures.task_plots import UNITS, plot_examples, plot_task_counts

PAGE = 8


def explore_tasks(source: Benchmark | Dataset, tasks: Grouping = None) -> Explorer:
    """Returns a widget for regrouping the tasks, and for browsing their examples.

    `source` is a benchmark or a dataset. `tasks` is the grouping to start with.
    """
    arguments = _arguments(source)
    if isinstance(source, Benchmark):
        tasks, source = tasks or source.source["tasks"], source.dataset
    dataset, start = as_worded_in(source, tasks), split_into_tasks(source, tasks)
    by_kind = bool(start[0].supercategories)  # other tasks cannot be regrouped
    number_of = {name: n for n, task in enumerate(start, start=1) for name in task.supercategories}
    unused = [c.supercategory or c.name for c in dataset.categories if c.name not in number_of]
    names = list(dict.fromkeys([*number_of, *unused]))
    numbers = [("none", 0), *((f"task {n}", n) for n in range(1, len(names) + 1))]
    assignments = {
        f"task of {name}": dropdown(name, numbers, value=number_of.get(name, 0))
        for name in names
        if by_kind
    }

    def draw(
        explorer: Explorer, view: str, unit: str, task: int, split: str, page: int, **chosen: int
    ) -> View:
        explorer.show_only(
            ["unit"] if view == "Counts" else ["task", "split", "page"], list(top)[1:]
        )
        used = sorted(set(chosen.values()) - {0})
        regrouped = [[name for name in names if chosen[f"task of {name}"] == n] for n in used]
        groups = regrouped if by_kind else tasks
        if not groups:
            return View(None, "Give at least one supercategory a task.")
        splits, numbers = split_into_tasks(dataset, groups), used or [*range(1, len(start) + 1)]
        if view == "Counts":
            figure = plot_task_counts(dataset, groups, unit)
            labels = [f"{n} {short_name(t.name)}" for n, t in zip(numbers, splits, strict=True)]
            figure.axes[0].set_yticks(range(len(labels)), labels, parse_math=False)
            gaps = "Training skips the empty task numbers. " if numbers[-1] > len(numbers) else ""
            return View(figure, gaps + _recipe(arguments, groups))
        task = explorer.limit("task", numbers[-1])
        if task not in numbers:
            return View(None, f"Task {task} is empty.")
        shown = splits[numbers.index(task)]
        # One expression for each image, so that a page shows different scenes.
        ids = list({dataset.examples[id].image: id for id in shown.ids[split]}.values())
        if not ids:
            return View(None, f"{shown.name} has no {split} examples.")
        caption = (
            f"{shown.name}: {len(shown.ids[split]):,} {split} expressions in {len(ids):,} images."
        )
        title = f"Task {task} ({short_name(shown.name)}): examples of the {split} split"
        return View(plot_examples(dataset, explorer.page_of(ids, PAGE), title), caption)

    top = {
        "view": dropdown("Show", ["Counts", "Images"]),
        "unit": dropdown("Count", UNITS),
        "task": slider("Task", 1, len(start), 1),
        "split": dropdown("Split", SPLITS),
        "page": slider("Page", 1, 1, 1),
    }
    return Explorer([assignments, top], draw)


def _arguments(source: Benchmark | Dataset) -> list[str]:
    """Those of load_benchmark that differ from their defaults. A dataset does not record them."""
    if isinstance(source, Dataset):
        homes = filter(None, (cache_folder() / "scenes", prepared("scenes")))
        return [] if any(map(source.folder.is_relative_to, homes)) else ["YOUR_DATA"]
    usual = choose_options("laptop", bool(source.source["data"]), {}).as_source()
    usual |= {"min_word_count": 6, "tasks": source.source["tasks"]}
    return [
        f"{name}={value.removesuffix('()') if str(value).endswith('()') else repr(value)}"
        for name, value in source.source.items()
        if value != usual.get(name)
    ]


def _recipe(arguments: list[str], groups: Any) -> str:
    if isinstance(groups, Mapping):
        return ""  # thousands of ids
    if not isinstance(groups, str) and not re.search("[,+]", "".join(sum(groups, []))):
        groups = ", ".join("+".join(group) for group in groups)
    listed = ", ".join([*arguments, f"tasks={json.dumps(groups, ensure_ascii=False)}"])
    return f"To train on these: crec_lab.load_benchmark({listed})"
