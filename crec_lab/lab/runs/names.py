"""Names runs apart in tables and figures, so that only like runs are averaged."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from statistics import mode
from typing import Any

from crec_lab.errors import InputError
from crec_lab.lab.datasets.tasks import short_name
from crec_lab.lab.migrations import data_in_any_order
from crec_lab.lab.runs.run import Run, label
from crec_lab.lab.runs.trials import without_rejected
from crec_lab.lab.support.digests import digest

ONLY_ROUNDING = ("device", "threads")  # settings that make no other experiment


def comparable(runs: Run | Iterable[Run]) -> list[Run]:
    """The runs as a list, once it is clear that averaging them by method name means something."""
    runs = [runs] if isinstance(runs, Run) else list(runs)
    if not runs:
        raise InputError("There are no runs to show. Pass the result of compare or load_runs.")
    if len({(data_of(run, runs), run.settings["split"], *sorted(run.sizes)) for run in runs}) > 1:
        raise InputError(
            "These runs were measured on different data. Show one benchmark at a time."
        )
    runs = list({(run.method, run.folder): run for run in runs}.values())
    runs = orders_apart(settings_apart(without_rejected(runs)))
    runs.sort(key=lambda run: run.shown.get("task_order", ""))
    if len({run.online for run in runs}) > 1:
        runs = [_showing(run, {"online": True} if run.online else {}) for run in runs]
    return versions_apart(options_apart(runs))


def settings_apart(runs: list[Run], shown: Collection[str] = ()) -> list[Run]:
    """Adds to a run's name each setting in which it differs from most runs on its data.

    The features count as a setting. Those that a table has `shown` in columns are left out.
    """
    choices = {run: settings_and_features(run, runs) for run in runs}
    kinds = {run: (data_of(run, runs), run.settings["split"], run.online) for run in runs}
    renamed = []
    for run in runs:
        peers = [peer for peer in runs if kinds[peer] == kinds[run]]
        unusual = {
            name: short_value(name, value)
            for name, value in sorted(choices[run].items())
            if name not in (*shown, *ONLY_ROUNDING, *own_settings(run))
            if value
            != mode(choices[peer][name] for peer in peers if name not in own_settings(peer))
        }
        renamed.append(_showing(run, unusual))
    return renamed


def own_settings(run: Run) -> list[str]:
    """The settings that belong to the run's method: those that were tuned, or that it fixes."""
    return run.tuned + (["backbone"] if "ClosedForm" in run.code["lab_classes"] else [])


def orders_apart(runs: list[Run]) -> list[Run]:
    """Where the same tasks come in several orders, each name says which."""
    renamed: dict[Run, Run] = {}
    for alike in grouped(runs, lambda run: sorted(run.tasks)).values():
        if len(orders := {tuple(run.tasks) for run in alike}) > 1:
            by_size = sorted(zip(alike[0].sizes, alike[0].tasks, strict=True), reverse=True)
            names = _order_names(orders, [task for _, task in by_size])
            renamed |= {
                run: _showing(run, {"task_order": names[tuple(run.tasks)]}) for run in alike
            }
    return [renamed.get(run, run) for run in runs]


def _order_names(orders: set[tuple[str, ...]], tasks: list[str]) -> dict[tuple[str, ...], str]:
    """By the place of the first of the `tasks` that tells them apart, as in "person last"."""
    words = {1: "first", len(tasks): "last"}
    for task in tasks:
        places = {order: order.index(task) + 1 for order in orders}
        if len(set(places.values())) == len(orders):
            return {
                o: f"{short_name(task)} {words.get(n, f'as task {n}')}" for o, n in places.items()
            }
    return {order: " → ".join(map(short_name, order)) for order in orders}


def options_apart(runs: list[Run]) -> list[Run]:
    """Where one name has runs with different options, only those with the defaults keep it."""
    renamed = {}
    for namesakes in grouped(_newest_first(runs), lambda run: run.method).values():
        usual = next((run.options for run in namesakes if run.options == run.defaults), None)
        varied = varied_options(namesakes)
        for run in namesakes:
            own = {name: value for name, value in run.options.items() if name in varied}
            renamed[run] = run if run.options == usual else _showing(run, own)
    return [renamed[run] for run in runs]


def versions_apart(runs: list[Run]) -> list[Run]:
    """Where one name has runs of different code or data, or a seed twice, the newest keep it."""
    newest: dict[str, str] = {}
    repeats: Counter[object] = Counter()
    renamed = {}
    for run in _newest_first(runs):
        repeats[experiment_of(run)] += 1
        version = digest(_version(run), repeats[experiment_of(run)])[:6]
        is_newest = newest.setdefault(run.method, version) == version
        renamed[run] = run if is_newest else _showing(run, {"earlier": version})
    return [renamed[run] for run in runs]


def experiment_of(run: Run) -> object:
    """The same for a run and its repetition."""
    return run.method, run.seed, _version(run)


def varied_options(runs: list[Run]) -> list[str]:
    """The options that have several values among the runs that have them."""
    values: dict[str, set[object]] = {}
    for run in runs:
        for name, value in run.options.items():
            values.setdefault(name, set()).add(value)
    return [name for name in values if len(values[name]) > 1]


def settings_and_features(run: Run, runs: list[Run]) -> dict[str, Any]:
    """The settings and the features, with the extractor's options if it occurs with several."""
    features, own = run.data["source"]["features"], run.data["extractor"]
    alike = [r.data["extractor"] for r in runs if r.data["source"]["features"] == features]
    varied = {k: str(v)[:8] for k, v in own.items() if any(other.get(k, v) != v for other in alike)}
    return run.settings | {"features": label(features, varied)}


def short_value(setting: str, value: Any) -> str:
    """A user's backbone or optimiser without its module, and a model without its publisher."""
    return re.sub(r"\w+:(.*/)?" if setting == "features" else ".*:", "", str(value))


def name_without(run: Run, *details: str) -> str:
    """Its name in tables, without such details as "capacity" or "task_order"."""
    return label(run.name, {k: v for k, v in run.shown.items() if k not in details})


def grouped(runs: Iterable[Run], key: Callable[[Run], object]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(str(key(run)), []).append(run)
    return groups


def _showing(run: Run, details: dict[str, Any]) -> Run:
    return replace(run, shown=run.shown | details) if details else run


def _newest_first(runs: list[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: (run.trained_at, run.folder), reverse=True)


def _version(run: Run) -> object:
    return run.code["library"], *run.code["lab_classes"], run.code["own"], run.data["content"]


def data_of(run: Run, runs: list[Run]) -> str:
    return data_in_any_order(run.data, [other.data for other in runs])
