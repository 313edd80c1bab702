"""Sorts runs into experiments, which share their data and settings, and describes each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from crec_lab.lab.datasets.tasks import PAPER_TASKS
from crec_lab.lab.method_names import SYNONYMS
from crec_lab.lab.recipes import make_settings
from crec_lab.lab.runs.names import experiment_of, grouped, options_apart, versions_apart
from crec_lab.lab.runs.provenance import provenance, tasks_word
from crec_lab.lab.runs.run import Run, label

NAMES = {"refcoco": "CRefCOCO", "refcoco+": "CRefCOCO+", "refcocog": "CRefCOCOg"}
NAMES |= {"mattnet": "MAttNet", "cm-att-erase": "CM-Att-Erase"}
DECISIVE = ("width", "epochs", "batch_size", "learning_rate", "margin", "same_category_chance")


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
    oldest_first = sorted(runs, key=lambda run: (run.trained_at, run.folder))
    experiments = []
    for headline, alike in sorted(grouped(oldest_first, _headline).items()):
        groups = list(grouped(alike, _conditions).values())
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
    """Tells runs apart whose data or task ids differ, when no setting shows the difference."""
    fingerprints = [twin.data["fingerprint"] for twin in twins]
    detail = {"data": run.data["fingerprint"][:6]} if len(set(fingerprints)) > 1 else {}
    return detail | (
        {"sizes": run.sizes} if fingerprints.count(run.data["fingerprint"]) > 1 else {}
    )


def _distinct(runs: list[Run]) -> list[Run]:
    """Runs of one name but other options or code are named apart. Of repeats, the newest stays."""
    runs = [replace(run, name=SYNONYMS.get(run.name, run.name)) for run in runs]
    newest = {experiment_of(run): run for run in options_apart(runs)}
    return sorted(versions_apart([*newest.values()]), key=lambda run: (run.method, run.seed))


def _differences(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each row, its values under the keys on which the rows disagree."""
    varied = [key for key in rows[0] if any(row[key] != rows[0][key] for row in rows)]
    return [{key: row[key] for key in varied} for row in rows]


def notes_on(experiment: Experiment) -> list[str]:
    run = experiment.runs[0]
    measured_on, *caveats = provenance(experiment.runs)
    paper, features = vars(make_settings({"preset": "paper"}, {})), run.data["source"]["features"]
    changed = [
        f"{name} {run.settings[name]} (paper: {paper[name]})"
        for name in DECISIVE
        if run.settings[name] != paper[name]
    ]
    notes = [f"Measured on {measured_on}", *caveats]
    if run.data["name"] not in NAMES:
        notes.append("The paper does not use this dataset.")
    elif run.online:
        notes.append("The paper has no online streams.")
    elif not experiment.paper_tasks:
        notes.append("The paper does not use these tasks.")
    notes.append(f"The paper has features of MAttNet's own Mask R-CNN, not {features}.")
    if changed:
        notes.append(f"Training differs too: {', '.join(changed)}.")
    return notes
