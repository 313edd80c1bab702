"""Sorts runs into experiments, which share their data and settings, and describes each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

from crec_lab.lab.datasets.tasks import PAPER_TASKS
from crec_lab.lab.method_names import SYNONYMS
from crec_lab.lab.recipes import make_settings
from crec_lab.lab.runs.names import (
    data_of,
    experiment_of,
    grouped,
    options_apart,
    orders_apart,
    own_settings,
    settings_and_features,
    settings_apart,
    short_value,
    versions_apart,
)
from crec_lab.lab.runs.provenance import provenance, tasks_word
from crec_lab.lab.runs.run import Run, label
from crec_lab.lab.runs.trials import describe_search, searches, without_rejected
from crec_lab.lab.support.digests import digest

NAMES = {"refcoco": "CRefCOCO", "refcoco+": "CRefCOCO+", "refcocog": "CRefCOCOg"}
NAMES |= {"mattnet": "MAttNet", "cm-att-erase": "CM-Att-Erase"}
DECISIVE = ("width", "epochs", "batch_size", "learning_rate", "margin", "same_category_chance")


@dataclass(frozen=True)
class Experiment:
    title: str
    runs: list[Run]  # each method, order of the tasks and seed once
    rejected: list[Run]  # the trials that tuning did not choose

    @property
    def searches(self) -> list[str]:
        """A sentence on what was tried for each tuned method."""
        return [*map(describe_search, searches(self.runs + self.rejected))]

    @property
    def paper_tasks(self) -> int | None:
        """5 or 10, if the tasks are the paper's in any order, and have boundaries as there."""
        tasks = None if self.runs[0].online else sorted(self.runs[0].tasks)
        return next(
            (n for n, known in PAPER_TASKS.items() if sorted(known.split(", ")) == tasks), None
        )


def find_experiments(runs: Iterable[Run]) -> list[Experiment]:
    oldest_first = sorted(runs, key=lambda run: (run.trained_at, run.folder))
    experiments = []
    headlines = {run: _headline(run, _backbone(run, oldest_first)) for run in oldest_first}
    for headline, alike in sorted(grouped(oldest_first, headlines.get).items()):
        details = _differing(alike)
        for group in grouped(alike, details.get).values():
            title = label(headline.replace("  ", " ") + " ", details[group[0]]).strip()
            kept = without_rejected(group := orders_apart(group))
            folders = {run.folder for run in kept}
            rejected = [run for run in group if run.folder not in folders]
            experiments.append(Experiment(title, _distinct(kept), rejected))
    return experiments


def _backbone(run: Run, runs: list[Run]) -> str:
    """closed-form always has its own, so it stands with the usual backbone on its data."""
    peers = [run]
    if "backbone" in own_settings(run):
        same_data = (peer for peer in runs if peer.data["content"] == run.data["content"])
        peers = [peer for peer in same_data if "backbone" not in own_settings(peer)] or peers
    return short_value("backbone", mode(peer.settings["backbone"] for peer in peers))


def _headline(run: Run, backbone: str) -> str:
    dataset = run.data["name"]
    tasks = f"{len(run.tasks):2} {tasks_word(run)}{' online' if run.online else ''}"
    return f"{NAMES.get(dataset, dataset)}, {tasks}, {NAMES.get(backbone, backbone)}"


def _differing(runs: list[Run]) -> dict[Run, dict[str, Any]]:
    """Each run's conditions, as far as they tell it from the others. A tuned setting is none."""
    ignored = {"backbone", *(name for run in runs for name in run.tuned)}
    rows = {
        run: settings_and_features(run, runs) | {"boxes": run.data["source"]["boxes"]}
        for run in runs
    }
    varied = [
        k for k in rows[runs[0]] if k not in ignored and len({row[k] for row in rows.values()}) > 1
    ]
    details = {run: {k: short_value(k, rows[run][k]) for k in varied} for run in runs}
    for alike in grouped(runs, details.get).values():
        data = {run: digest(data_of(run, runs), sorted(run.sizes))[:6] for run in alike}
        if len(set(data.values())) > 1:  # no setting shows the difference
            details |= {run: details[run] | {"data": data[run]} for run in alike}
    return details


def _distinct(runs: list[Run]) -> list[Run]:
    """Runs of one name but other options or code are named apart. Of repeats, the newest stays."""
    runs = [replace(run, name=SYNONYMS.get(run.name, run.name)) for run in runs]
    newest = {experiment_of(run): run for run in options_apart(settings_apart(runs))}
    return sorted(versions_apart([*newest.values()]), key=lambda run: (run.method, run.seed))


def notes_on(experiment: Experiment) -> list[str]:
    run = experiment.runs[0]
    measured_on, *caveats = provenance(experiment.runs)
    paper = vars(make_settings({"preset": "paper"}, {}))
    changed = [
        f"{name} {run.settings[name]} (paper: {paper[name]})"
        for name in DECISIVE
        if run.settings[name] != paper[name] and name not in run.tuned
        if not (name == "epochs" and run.settings["max_steps"])  # then the steps decide
    ]
    notes = [f"Measured on {measured_on}", *caveats]
    if run.data["name"] not in NAMES:
        return [*notes, "The paper does not use this dataset."]
    if run.online:
        return [*notes, "The paper has no online streams."]
    if not experiment.paper_tasks:
        return [*notes, "The paper does not use these tasks."]
    notes.append("The paper has features of MAttNet's own Mask R-CNN.")
    return notes + ([f"Its training differs too: {', '.join(changed)}."] if changed else [])
