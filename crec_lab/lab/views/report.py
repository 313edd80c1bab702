"""Writes a report: one Markdown page, and each of its tables and figures as a file."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from crec_lab.errors import InputError, require_choice
from crec_lab.lab.analysis.differences import accuracy_by_task, differences
from crec_lab.lab.experiments.reports.contents import MAIN, Table, make_tables
from crec_lab.lab.experiments.reports.formats import (
    as_text,
    escape_markdown,
    legend,
    to_latex,
    to_markdown,
)
from crec_lab.lab.experiments.reports.grouping import Experiment, find_experiments, notes_on
from crec_lab.lab.experiments.tables import results_table
from crec_lab.lab.runs.names import grouped, name_without
from crec_lab.lab.runs.provenance import provenance
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.files import write_whole
from crec_lab.lab.support.spreadsheets import write_csv
from crec_lab.lab.views.figures.beside_paper import plot_beside_paper
from crec_lab.lab.views.figures.capacity import plot_capacity
from crec_lab.lab.views.figures.curves import plot_forgetting
from crec_lab.lab.views.figures.difference_plots import plot_differences
from crec_lab.lab.views.figures.two_errors import plot_errors
from crec_lab.lab.views.style import pdf, png

BASELINES = ("finetune", "first-task")
CAUTION = (
    "Absolute numbers differ from the paper's wherever the data, features or training do. The "
    "spread over seeds leaves out the choice of test images, so judge a difference by its interval "
    "under *The experiments*."
)


def write_report(runs: list[Run], folder: Path, baselines: Sequence[str] | None = None) -> Path:
    """Without `baselines`, it takes finetuning and first-task where they were run."""
    known = dict.fromkeys(name for run in runs for name in (run.name, run.method))
    for baseline in baselines or ():
        require_choice("baseline", baseline, known)
    folder.mkdir(parents=True, exist_ok=True)
    experiments = find_experiments(runs)
    tables, notes = make_tables(experiments), [notes_on(each) for each in experiments]
    shared = [note for note in notes[0] if all(note in others for others in notes)]
    versions = {", ".join(map(" ".join, run.versions.items())) for run in runs}
    shared.append(f"Trained with {'; or '.join(sorted(versions))}.")
    if repeats := len(runs) - sum(len(each.runs + each.rejected) for each in experiments):
        shared.append(f"Left out: {repeats} runs that were repeated later with the same options.")
    page = ["# Results", f"{CAUTION} {legend(*tables)}", _as_list(shared)]
    for table in tables:
        page += _write_table(table, experiments, folder)
    page.append("## The experiments")
    each_run, each_difference = [], []
    for number, (experiment, own) in enumerate(zip(experiments, notes, strict=True), start=1):
        name = f"{number}-{re.sub(r'[^a-z0-9+]+', '-', experiment.title.lower())[:60]}"
        own = [note for note in own if note not in shared]
        own += experiment.searches
        page += [f"### {escape_markdown(experiment.title)}", _as_list(own)]
        section, rows = _write_differences(experiment.runs, baselines or BASELINES, folder, name)
        page += section + _write_curves(experiment.runs, folder, name)
        each_run.append(_rows_of(experiment.runs).assign(experiment=experiment.title))
        each_difference.append(rows.assign(experiment=experiment.title))
    write_csv(pd.concat(each_run), folder / "runs.csv")
    write_csv(pd.concat(each_difference), folder / "differences.csv")
    write_whole(folder / "report.md", ("\n\n".join(filter(None, page)) + "\n").encode())
    return folder / "report.md"


def _rows_of(runs: list[Run]) -> pd.DataFrame:
    return results_table(runs).assign(
        method=[name_without(run, "task_order") for run in runs],
        order=[run.shown.get("task_order", "") for run in runs],
    )


def _as_list(notes: list[str]) -> str:
    return "\n".join(f"- {escape_markdown(note)}" for note in notes)


def _write_table(table: Table, experiments: list[Experiment], folder: Path) -> list[str]:
    """Its CSV, LaTeX and figure may be used alone, so they carry their own notes."""
    own = [each for each in experiments if each.title in set(table.rows.title)]
    notes = dict.fromkeys(note for each in own for note in provenance(each.runs))
    in_rows = table.rows.title.map({each.title: " ".join(notes_on(each)) for each in own})
    rows = table.rows.drop(columns=["title", "plain_name"]).assign(notes=in_rows)
    write_csv(rows, folder / f"{table.name}.csv")
    write_whole(folder / f"{table.name}.tex", to_latex(table, notes).encode())
    if "LA" in table.quantities:
        _write_figure(plot_beside_paper(table.rows, table.title, notes), folder, table.name)
    return [f"## {table.heading}", to_markdown(as_text(table))]


def _write_differences(
    runs: list[Run], baselines: Sequence[str], folder: Path, name: str
) -> tuple[list[str], pd.DataFrame]:
    """Draws the figures, and returns their part of the page and their numbers."""
    orders = grouped(runs, lambda run: run.tasks).values()
    names = [
        {n for run in order for n in (run.name, name_without(run, "task_order"))}
        for order in orders
    ]
    baselines = [baseline for baseline in baselines if baseline in set.intersection(*names)]
    try:
        by_task = accuracy_by_task(runs).rename_axis("Method").reset_index()
        tables = {metric: differences(runs, baselines, metric) for metric in ("LA", "LA_macro")}
    except InputError as error:
        return [escape_markdown(f"There are no intervals. {error}")], pd.DataFrame()
    section = ["The last accuracy on each task:", to_markdown(by_task)]
    if not tables["LA"].empty:
        for metric, kind in (("LA", "differences"), ("LA_macro", "macro-differences")):
            _write_figure(plot_differences(runs, baselines, metric), folder, f"{kind}-{name}")
            section.append(f"![Differences in {metric}]({kind}-{name}.png)")
    return section, pd.concat(table.assign(metric=metric) for metric, table in tables.items())


def _write_figure(figure: Figure, folder: Path, name: str) -> None:
    write_whole(folder / f"{name}.png", png(figure))
    write_whole(folder / f"{name}.pdf", pdf(figure))


def _write_curves(runs: list[Run], folder: Path, name: str) -> list[str]:
    usual = [run for run in runs if name_without(run, "task_order", "tuned") in MAIN]
    main = sorted(usual, key=lambda run: MAIN.index(run.name)) or runs
    figures: dict[str, tuple[str, Figure]] = {}
    figures["curves"] = "Accuracy on each task as training goes on", plot_forgetting(main)
    if pd.notna([run.pooled("wrong_kind") for run in main]).any():
        figures["errors"] = "The two errors", plot_errors(main)
    resized = {name_without(run, "capacity") for run in runs if "capacity" in run.shown}
    sized = [
        run for run in runs if name_without(run, "capacity") in {*resized, "joint", "finetune"}
    ]
    if len({run.options.get("capacity") for run in sized} - {None}) > 1:
        figures["capacity"] = "LA against the size of the buffer", plot_capacity(sized)
    for kind, (_, figure) in figures.items():
        _write_figure(figure, folder, f"{kind}-{name}")
    return [f"![{title}]({kind}-{name}.png)" for kind, (title, _) in figures.items()]
