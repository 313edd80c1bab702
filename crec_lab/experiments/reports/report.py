"""Writes a report: one Markdown page, and each of its tables and figures as a file."""

import re
from itertools import chain
from pathlib import Path

import pandas as pd

from crec_lab._support.files import write_whole
from crec_lab._support.spreadsheets import write_csv
from crec_lab.experiments.reports.contents import MAIN, Table, make_tables
from crec_lab.experiments.reports.experiments import Experiment, find_experiments
from crec_lab.experiments.reports.formats import LEGEND, escape_markdown, to_latex, to_markdown
from crec_lab.experiments.reports.notes import notes_on
from crec_lab.experiments.tables import results_table
from crec_lab.runs.run import Run
from crec_lab.views.figures.beside_paper import plot_beside_paper
from crec_lab.views.figures.curves import plot_forgetting
from crec_lab.views.style import png

CAUTION = (
    "Absolute numbers differ from the paper's wherever the data, features or training do, as the "
    "notes on each experiment say. Compare the order of the methods, not their levels."
)


def write_report(runs: list[Run], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    experiments = find_experiments(runs)
    page = ["# Results", LEGEND, CAUTION]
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
    write_whole(folder / f"{table.name}.tex", to_latex(table, all_notes).encode())
    section = [f"## {table.title}", to_markdown(table)]
    if "LA" in table.quantities:
        figure = plot_beside_paper(table.rows, table.title, all_notes)
        write_whole(folder / f"{table.name}.png", png(figure))
        section.append(f"![LA, here and in the paper]({table.name}.png)")
    return section


def _write_curves(number: int, experiment: Experiment, folder: Path) -> list[str]:
    name = f"curves-{number}-{re.sub(r'[^a-z0-9+]+', '-', experiment.title.lower())[:60]}.png"
    main = [run for method in MAIN for run in experiment.runs if run.method == method]
    write_whole(folder / name, plot_forgetting(main or experiment.runs).png())
    return [
        f"### {escape_markdown(experiment.title)}",
        "\n".join(f"- {escape_markdown(note)}" for note in notes_on(experiment)),
        f"![Accuracy on each task as training goes on]({name})",
    ]
