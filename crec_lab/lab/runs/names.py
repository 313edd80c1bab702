"""What a run is called in tables and figures."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from statistics import mode
from typing import Any

from crec_lab.config import PRESETS
from crec_lab.errors import InputError
from crec_lab.lab.method_names import METHODS, named_method
from crec_lab.lab.recipes import following_recipe, options_recipe
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.digests import digest

ONLY_ROUNDING = ("device", "threads")  # settings that make no other experiment


def label(name: str, details: Mapping[str, Any]) -> str:
    """As in dmm(capacity=80)."""
    listed = ", ".join(f"{key}={value}" for key, value in details.items())
    if not details:
        return name
    return f"{name[:-1]}, {listed})" if name.endswith(")") else f"{name}({listed})"


def versions_apart(runs: list[Run]) -> list[Run]:
    """Where one name has runs of different code or data, only the latest keep the name."""
    latest = {run.method: _version(run) for run in sorted(runs, key=lambda run: run.recency)}
    return [
        run
        if _version(run) == latest[run.method]
        else replace(run, method=label(run.method, {"earlier": _version(run)}))
        for run in runs
    ]


def options_apart(runs: list[Run]) -> list[Run]:
    """Where one name has runs of one release with different options, those go into the names."""
    names = {}
    for namesakes in grouped(runs, lambda run: (run.method, run.code_version)).values():
        details = differences([run.options for run in namesakes])
        for run, detail in zip(namesakes, details, strict=True):
            names[run] = label(run.method, {} if detail and _has_defaults(run) else detail)
    return [replace(run, method=names[run]) for run in runs]


def comparable(runs: Run | Iterable[Run]) -> list[Run]:
    """The runs as a list, once it is clear that averaging them by method name means something."""
    runs = [runs] if isinstance(runs, Run) else list(runs)
    if not runs:
        raise InputError("There are no runs to show. Pass the result of compare or load_runs.")
    if len({(_data_of(run, runs), run.settings["split"], *run.sizes) for run in runs}) > 1:
        raise InputError(
            "These runs were measured on different data. Show one benchmark at a time."
        )
    runs = settings_apart(runs)
    if len({run.online for run in runs}) > 1:
        runs = [_named_as_online(run) if run.online else run for run in runs]
    for run, renamed in zip(runs, options_apart(runs), strict=True):
        if renamed.method != run.method:
            raise _namesakes(run)
    seen: dict[tuple[str, int], Run] = {}
    for run in versions_apart(runs):
        if seen.setdefault((run.method, run.seed), run).folder != run.folder:
            raise _namesakes(run)
    return list(seen.values())


def settings_apart(runs: list[Run], shown: Collection[str] = ()) -> list[Run]:
    """Adds to a run's name each setting in which it differs from most runs on its data.

    The features count as a setting. Those that a table has `shown` in columns are left out.
    """
    choices = {run: settings_and_features(run, runs) for run in runs}
    kinds = {run: (_data_of(run, runs), run.settings["split"], run.online) for run in runs}
    renamed = []
    for run in runs:
        peers = [choices[peer] for peer in runs if kinds[peer] == kinds[run]]
        unusual = {
            name: short_value(name, value)
            for name, value in choices[run].items()
            if name not in (*shown, *ONLY_ROUNDING) and not is_in_name(run, name)
            if value != mode(peer[name] for peer in peers)
        }
        renamed.append(replace(run, method=label(run.method, unusual)) if unusual else run)
    return renamed


def _named_as_online(run: Run) -> Run:
    return run if " online" in run.method else replace(run, method=f"{run.method} online")


def _data_of(run: Run, runs: list[Run]) -> str:
    """A digest of the data, tasks and candidates. An older run's is that of a newer one like it."""
    alike = (other.data for other in runs if other.data["fingerprint"] == run.data["fingerprint"])
    digests = (data["fingerprint_without_features"] for data in alike)
    return next(filter(None, digests), run.data["fingerprint"])


def settings_and_features(run: Run, runs: list[Run]) -> dict[str, Any]:
    """The settings and the features, with the extractor's options if it occurs with several."""
    features, own = run.data["source"]["features"], run.data["extractor"]
    alike = [r.data["extractor"] or own for r in runs if r.data["source"]["features"] == features]
    varied = {k: str(v)[:8] for k, v in own.items() if any(other.get(k) != v for other in alike)}
    return run.settings | {"features": label(features, varied)}


def is_in_name(run: Run, setting: str) -> bool:
    return f"({setting}=" in run.method or f", {setting}=" in run.method


def short_value(setting: str, value: Any) -> str:
    """A user's backbone or optimiser without its module, and a model without its publisher."""
    return re.sub(r"\w+:(.*/)?" if setting == "features" else ".*:", "", str(value))


def _version(run: Run) -> str:
    return digest(run.code_version, run.code["own"], run.data["content"])[:6]


def _namesakes(run: Run) -> InputError:
    return InputError(
        f"Different experiments are named {run.method!r}. Leave out all but one, "
        "or give each its own name with run(..., name=...)."
    )


def family_of(run: Run) -> str:
    """Its name without the capacity: dmm(capacity=80) becomes dmm."""
    return re.sub(r"\(capacity=\d+\)|\bcapacity=\d+, |, capacity=\d+", "", run.method)


def _has_defaults(run: Run) -> bool:
    if run.method not in METHODS:
        return False
    recipes = (options_recipe(p, run.data["name"], run.data["source"]) for p in PRESETS)
    usual = (following_recipe(named_method(run.method), recipe, {}) for recipe in recipes)
    return any(run.options.items() <= vars(method).items() for method in usual)


def differences(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each row, its values under the keys on which the rows disagree."""
    varies = [k for k in dict.fromkeys(k for row in rows for k in row) if _varies(rows, k)]
    return [{key: row.get(key) for key in varies} for row in rows]


def _varies(rows: list[dict[str, Any]], key: str) -> bool:
    return any(row.get(key) != rows[0].get(key) for row in rows)


def grouped(runs: Iterable[Run], key: Callable[[Run], object]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(str(key(run)), []).append(run)
    return groups
