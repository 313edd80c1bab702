"""Writes a report: one Markdown page, and each of its tables and figures as a file."""

import re
from itertools import chain
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from crec_lab.lab.experiments.reports.contents import MAIN, Table, make_tables
from crec_lab.lab.experiments.reports.formats import escape_markdown, legend, to_latex, to_markdown
from crec_lab.lab.experiments.reports.grouping import Experiment, find_experiments, notes_on
from crec_lab.lab.experiments.tables import results_table
from crec_lab.lab.runs.names import family_of
from crec_lab.lab.runs.provenance import provenance
from crec_lab.lab.runs.run import Run
from crec_lab.lab.support.files import write_whole
from crec_lab.lab.support.spreadsheets import write_csv
from crec_lab.lab.views.figures.beside_paper import plot_beside_paper
from crec_lab.lab.views.figures.capacity import plot_capacity
from crec_lab.lab.views.figures.curves import plot_forgetting
from crec_lab.lab.views.figures.two_errors import plot_errors
from crec_lab.lab.views.style import pdf, png

CAUTION = (
    "Absolute numbers differ from the paper's wherever the data, features or training do, as the "
    "notes on each experiment say. Compare the order of the methods, not their levels."
)


def write_report(runs: list[Run], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    experiments = find_experiments(runs)
    page = ["# Results", CAUTION]
    if repeats := len(runs) - sum(len(experiment.runs) for experiment in experiments):
        page.append(f"Left out: {repeats} runs that were repeated later with the same options.")
    for table in make_tables(experiments):
        page += _write_table(table, experiments, folder)
    page.append("## The experiments")
    for number, experiment in enumerate(experiments, start=1):
        page += _write_curves(number, experiment, folder)
    each_run = [results_table(e.runs).assign(experiment=e.title) for e in experiments]
    write_csv(pd.concat(each_run), folder / "runs.csv")
    write_whole(folder / "report.md", ("\n\n".join(page) + "\n").encode())
    return folder / "report.md"


def _write_table(table: Table, experiments: list[Experiment], folder: Path) -> list[str]:
    notes = {e.title: notes_on(e) for e in experiments if e.title in set(table.rows.experiment)}
    firsts, others = [own[0] for own in notes.values()], [own[1:] for own in notes.values()]
    all_notes = list(dict.fromkeys(chain(firsts, *others)))
    in_rows = table.rows.experiment.map(lambda title: " ".join(notes[title]))
    write_csv(table.rows.assign(notes=in_rows), folder / f"{table.name}.csv")
    caveats = [c for e in experiments if e.title in notes for c in provenance(e.runs)[1:]]
    latex = to_latex(table, dict.fromkeys([*firsts, *caveats]))
    write_whole(folder / f"{table.name}.tex", latex.encode())
    section = [f"## {table.heading}", to_markdown(table), legend(table)]
    if "LA" in table.quantities:
        figure = plot_beside_paper(table.rows, table.title, all_notes)
        _write_figure(figure, folder, table.name)
        section.append(f"![LA, here and in the paper]({table.name}.png)")
    return section


def _write_figure(figure: Figure, folder: Path, name: str) -> None:
    write_whole(folder / f"{name}.png", png(figure))
    write_whole(folder / f"{name}.pdf", pdf(figure))


def _write_curves(number: int, experiment: Experiment, folder: Path) -> list[str]:
    name = f"{number}-{re.sub(r'[^a-z0-9+]+', '-', experiment.title.lower())[:60]}"
    runs = experiment.runs
    main = [run for method in MAIN for run in runs if run.method == method] or runs
    figures: dict[str, tuple[str, Figure]] = {}
    figures["curves"] = "Accuracy on each task as training goes on", plot_forgetting(main)
    if pd.notna([run.pooled("wrong_kind") for run in main]).any():
        figures["errors"] = "The two errors", plot_errors(main)
    resized = {family_of(run) for run in runs if family_of(run) != run.method}
    sized = [run for run in runs if family_of(run) in {*resized, "joint", "finetune"}]
    if len({run.options.get("capacity") for run in sized} - {None}) > 1:
        figures["capacity"] = "LA against the size of the buffer", plot_capacity(sized)
    for kind, (_, figure) in figures.items():
        _write_figure(figure, folder, f"{kind}-{name}")
    versions = {", ".join(map(" ".join, run.versions.items())) for run in runs}
    return [
        f"### {escape_markdown(experiment.title)}",
        "\n".join(f"- {escape_markdown(note)}" for note in notes_on(experiment)),
        escape_markdown(f"Trained with {'; or '.join(sorted(versions))}."),
        *(f"![{title}]({kind}-{name}.png)" for kind, (title, _) in figures.items()),
    ]
