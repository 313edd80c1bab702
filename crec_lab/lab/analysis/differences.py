"""Compares methods with a baseline, example by example."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.analysis.choosing_runs import is_control
from crec_lab.lab.analysis.intervals import Interval, paired_interval
from crec_lab.lab.datasets.tasks import short_name
from crec_lab.lab.runs.names import comparable, grouped, name_without
from crec_lab.lab.runs.rebuilding import images_of
from crec_lab.lab.runs.run import Run


def differences(
    runs: Iterable[Run],
    baseline: str | Sequence[str] = "finetune",
    metric: str = "LA",
    *,
    benchmark: Benchmark | None = None,
) -> pd.DataFrame:
    """Gives each method's difference from a baseline, with a 95% confidence interval.

    The interval covers the choice of seeds and of test images. With one seed it covers only the
    images. Runs are paired by their seed and by the order of their tasks.

    Args:
        runs: such as the result of `compare`, `tune` or `load_runs`.
        baseline: the name of one of their methods, or a list of names. Two of those are
            compared once, against the later one.
        metric: "LA" or "LA_macro".
        benchmark: needed only for runs of an earlier release whose data has moved.

    Returns:
        A DataFrame with the columns method, order, baseline, difference, low, high, seeds and
        covers. The three figures are in percentage points.
    """
    require_choice("metric", metric, ("LA", "LA_macro"))
    runs, rows = comparable(runs), []
    baselines = [baseline] if isinstance(baseline, str) else list(baseline)
    orders = grouped(runs, lambda run: run.shown.get("task_order", ""))
    for at in range(len(baselines)):
        for order in sorted(orders):
            methods = grouped(orders[order], lambda run: name_without(run, "task_order"))
            found, *later = (_find(name, methods) for name in baselines[at:])
            for method in (method for method in methods if method not in (found, *later)):
                pairs = _same_seeds(methods[method], methods[found])
                covers = "seeds and images" if len(pairs) > 1 else "images only"
                interval = _interval(pairs, metric, benchmark)
                rows.append((method, order, found, *interval, len(pairs), covers))
    columns = ["method", "order", "baseline", *Interval._fields, "seeds", "covers"]
    return pd.DataFrame(rows, columns=columns).rename_axis(columns=metric)


def describe_intervals(table: pd.DataFrame) -> str:
    """Says what the intervals of a table from `differences` are."""
    covers = "the seeds and the choice of test images"
    if (table.seeds == 1).all():
        covers = "only the choice of test images, since there is one seed"
    elif (table.seeds == 1).any():
        covers += ", but only the images where there is one seed"
    return f"Each 95% interval is of the paired difference, and covers {covers}."


def note_on_stopping(runs: list[Run]) -> str:
    """A sentence if `first-task` is among the runs, and no continual method is clearly above it."""
    continual = [run for run in runs if not is_control(run)]
    control = [run for run in runs if run.method == "first-task"]
    if (
        not (continual and control)
        or (differences(continual + control, "first-task").low > 0).any()
    ):
        return ""
    return (
        "No continual method is clearly above first-task, which stops learning after task 1: "
        "no 95% interval of their difference in LA lies above zero."
    )


def accuracy_by_task(runs: Iterable[Run], *, benchmark: Benchmark | None = None) -> pd.DataFrame:
    """Returns a DataFrame of the `runs`' last accuracy on each task, as a mean over the seeds.

    Each column names a task and its number of images. `benchmark` is as in `differences`.
    """
    runs = comparable(runs)
    images = np.split(images_of(runs[0], benchmark), np.cumsum(runs[0].sizes)[:-1])
    heads = {
        task: f"{short_name(task)} ({len(set(own))} images)"
        for task, own in zip(runs[0].tasks, images, strict=True)
    }
    rows = [dict(zip(run.tasks, run.accuracy[-1], strict=True)) for run in runs]
    table = pd.DataFrame(rows, [run.method for run in runs]).rename(columns=heads)
    return table.groupby(level=0, sort=False).mean().round(1)


def _find(baseline: str, methods: dict[str, list[Run]]) -> str:
    """The baseline's name in the table, which may also have its options."""
    named = [method for method, runs in methods.items() if runs[0].name == baseline]
    if baseline not in methods and len(named) == 1:
        return named[0]
    require_choice("baseline", baseline, methods)
    return baseline


def _same_seeds(runs: list[Run], baselines: list[Run]) -> list[tuple[Run, Run]]:
    if pairs := [(run, other) for run in runs for other in baselines if run.seed == other.seed]:
        return pairs
    raise InputError(
        f"{runs[0].method} and {baselines[0].method} have no seed in common. Train both with the "
        "same seeds."
    )


def _interval(pairs: list[tuple[Run, Run]], metric: str, benchmark: Benchmark | None) -> Interval:
    correct = 100.0 * np.array([[run.checkpoint()["correct"] for run in pair] for pair in pairs])
    first = pairs[0][0]
    task = np.repeat(range(len(first.sizes)), first.sizes)
    group = task if metric == "LA_macro" else np.zeros_like(task)
    return paired_interval(correct[:, 0] - correct[:, 1], images_of(first, benchmark), group)
