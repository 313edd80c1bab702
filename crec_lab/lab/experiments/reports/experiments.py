"""Sorts runs into experiments: sets that share their data and settings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from crec_lab.config import PRESETS
from crec_lab.lab.data.tasks import PAPER_TASKS
from crec_lab.lab.methods import METHODS, SYNONYMS, named_method
from crec_lab.lab.recipes import following_recipe, options_recipe
from crec_lab.lab.runs.names import label, tasks_word, versions_apart
from crec_lab.lab.runs.run import Run

NAMES = {"refcoco": "CRefCOCO", "refcoco+": "CRefCOCO+", "refcocog": "CRefCOCOg"}
NAMES |= {"mattnet": "MAttNet", "cm-att-erase": "CM-Att-Erase"}


@dataclass(frozen=True)
class Experiment:
    title: str
    runs: list[Run]  # each method and seed once

    @property
    def paper_tasks(self) -> int | None:
        """5 or 10, if the tasks are the paper's, and have boundaries as there."""
        tasks = None if self.runs[0].online else ", ".join(self.runs[0].tasks)
        return next((count for count, known in PAPER_TASKS.items() if known == tasks), None)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(run.method for run in self.runs))


def find_experiments(runs: Iterable[Run]) -> list[Experiment]:
    oldest_first = sorted(runs, key=lambda run: run.recency)
    experiments = []
    for headline, alike in sorted(_group(oldest_first, _headline).items()):
        groups = list(_group(alike, _conditions).values())
        details = _differences([_details(group[0]) for group in groups])
        for group, detail in zip(groups, details, strict=True):
            twins = [g[0] for g, d in zip(groups, details, strict=True) if d == detail]
            if len(twins) > 1:
                detail = detail | _last_resort(group[0], twins)
            title = label(headline.replace("  ", " ") + " ", detail).strip()
            experiments.append(Experiment(title, _distinct(group)))
    return experiments


def _headline(run: Run) -> str:
    dataset, backbone = run.data["name"], run.settings["backbone"].rpartition(":")[2]
    tasks = f"{len(run.tasks):2} {tasks_word(run)}{' online' if run.online else ''}"
    return f"{NAMES.get(dataset, dataset)}, {tasks}, {NAMES.get(backbone, backbone)}"


def _conditions(run: Run) -> object:
    return run.data["fingerprint"], run.sizes, sorted(run.settings.items())


def _details(run: Run) -> dict[str, Any]:
    source = {name: run.data["source"].get(name) for name in ("features", "boxes")}
    return run.settings | source | {"order": " → ".join(run.tasks)}


def _last_resort(run: Run, twins: list[Run]) -> dict[str, Any]:
    """Where the data, or the tasks' ids, differ in a way that has no name."""
    fingerprints = [twin.data["fingerprint"] for twin in twins]
    detail = {"data": run.data["fingerprint"][:6]} if len(set(fingerprints)) > 1 else {}
    return detail | (
        {"sizes": run.sizes} if fingerprints.count(run.data["fingerprint"]) > 1 else {}
    )


def _distinct(runs: list[Run]) -> list[Run]:
    """Runs of one name but other options or code are named apart. Of repeats, the newest stays."""
    newest: dict[tuple[str, int], Run] = {}
    for namesakes in _group(runs, lambda run: SYNONYMS.get(run.method, run.method)).values():
        variants = list(_group(namesakes, lambda run: run.options).values())
        name = SYNONYMS.get(namesakes[0].method, namesakes[0].method)
        plain = next((variant for variant in variants if _has_defaults(variant[0])), None)
        details = _differences([variant[0].options for variant in variants])
        for variant, detail in zip(variants, details, strict=True):
            named = name if variant is plain else label(name, detail)
            apart = versions_apart([replace(run, method=named) for run in variant])
            newest |= {(run.method, run.seed): run for run in apart}
    return [newest[key] for key in sorted(newest)]


def _has_defaults(run: Run) -> bool:
    if run.method not in METHODS:
        return False
    recipes = (options_recipe(p, run.data["name"], run.data["source"]["tasks"]) for p in PRESETS)
    usual = (following_recipe(named_method(run.method), recipe, {}) for recipe in recipes)
    return any(run.options.items() <= vars(method).items() for method in usual)


def _differences(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each row, its values under the keys on which the rows disagree."""
    varies = [k for k in dict.fromkeys(k for row in rows for k in row) if _varies(rows, k)]
    return [{key: row.get(key) for key in varies} for row in rows]


def _varies(rows: list[dict[str, Any]], key: str) -> bool:
    return any(row.get(key) != rows[0].get(key) for row in rows)


def _group(runs: Iterable[Run], key: Callable[[Run], object]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(str(key(run)), []).append(run)
    return groups
