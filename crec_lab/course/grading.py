"""Marks submitted notebooks by the verdicts that their checks printed. No student's code runs."""

import logging
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from crec_lab.course.handout import handout_of, solutions
from crec_lab.course.students import files_by_student
from crec_lab.course.submissions import Cell, File, cells_of, list_files, read_notebook, unpacked
from crec_lab.course.verdicts import defines, fingerprint, read_verdict
from crec_lab.course.written import fitted, written_answer
from crec_lab.errors import InputError, describe
from crec_lab.lab.support.spreadsheets import write_csv

FIRST, LAST = ["student", "file", "notebook", "points", "out_of"], ["notes", "written_answer"]
NOT_CHECKED = "not checked"

Row = dict[str, Any]

log = logging.getLogger(__name__)


def grade_folder(folder: Path, out: Path) -> pd.DataFrame:
    """Marks the submissions in a folder or zip, writes the table to `out`, and returns it."""
    if out.exists():
        raise InputError(f"{out} exists, and may hold your edits. Move it, or give another --out.")
    if not (students := files_by_student(list_files(folder))):
        raise InputError(f"No submissions are in {folder}. Give a folder or a whole zip of them.")
    if len(students) == 1:
        log.warning("The only student is %s. If that is the class's folder, give it.", *students)
    rows = [{"student": name} | row for name, files in students.items() for row in _rows(files)]
    table = pd.DataFrame(rows, dtype=object)
    table["notes"] = [fitted(" | ".join(note[:300] for note in notes)) for notes in table.notes]
    exercises = [name for cells in _handouts().values() for name in _exercises_in(cells)]
    table = table.reindex(columns=[*FIRST, *(name for name in exercises if name in table), *LAST])
    out.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table, out, "utf-8-sig")  # for Excel
    return table


def _rows(handed_in: list[File]) -> list[Row]:
    """One student's rows. Whatever goes wrong here must not stop the marking of the others."""
    try:
        files = unpacked(handed_in)
    except Exception as error:
        return [_no_points(handed_in[0], f"Nothing was marked. {describe(error)}")]
    others = ", ".join(f"the {f.kind} {f.path[-1]}" for f in files if not f.is_notebook)
    rows = []
    for file in (file for file in files if file.is_notebook):
        try:
            rows += _rows_of_file(file)
        except Exception as error:
            rows.append(_no_points(file, describe(error)))
    notebooks = Counter(row.get("notebook") for row in rows)
    for row in rows:
        if "notebook" in row and notebooks[row["notebook"]] > 1:
            row["notes"].insert(0, "This student handed in this notebook more than once.")
        if others:
            row["notes"].append(f"Also handed in, and not marked: {others}")
    note = f"No notebook was handed in, only: {others or 'an empty folder or zip'}."
    return rows or [_no_points(handed_in[0], f"{note} Ask for the .ipynb file.")]


def _rows_of_file(file: File) -> list[Row]:
    """A row for each of the lab's notebooks whose title, or a check of which, is in the file."""
    cells = read_notebook(file.read())
    checked, sections = set(_exercises_in(cells)), _sections(cells)
    rows = [
        {"file": "/".join(file.path), "notebook": name} | mark(cells, sections.get(name), handout)
        for name, handout in _handouts().items()
        if name in sections or checked & set(_exercises_in(handout))
    ]
    return rows or [_no_points(file, "It is none of the lab's notebooks.")]


def _no_points(file: File, cause: str) -> Row:
    return {"file": "/".join(file.path), "points": 0, "notes": [cause]}


def _sections(cells: list[Cell]) -> dict[str, list[Cell]]:
    """The cells from each notebook's title to the next one's, since a file may join several."""
    titles = {own[0].text.partition("\n")[0]: name for name, own in _handouts().items()}
    sections: dict[str, list[Cell]] = {}
    section = []
    for cell in cells:
        if name := titles.get(cell.text.partition("\n")[0].strip()):
            section = sections.setdefault(name, [])
        section.append(cell)
    return sections


def mark(cells: list[Cell], section: list[Cell] | None, handout: list[Cell]) -> Row:
    """One notebook's columns. Its verdicts may be in any cell, and its text is in its `section`."""
    code = [cell for cell in cells if cell.is_code]
    results = {name: _mark_exercise(name, code) for name in _exercises_in(handout)}
    statuses = {name: status for name, (status, _) in results.items()}
    notes = [f"{name}: {note}" for name, (_, note) in results.items() if note]
    if not results:
        notes = ["This notebook has no exercises."]
    elif not any(cell.output or cell.error for cell in code):
        notes = ["The outputs were cleared, or no check was run. Ask for a run and saved copy."]
    written, on_written = written_answer(section or cells, handout)
    return {
        "points": [*statuses.values()].count("right"),
        "out_of": str(len(results)),  # as text, or the blanks of other rows would make it a float
        **statuses,
        "notes": notes + on_written,
        "written_answer": written,
    }


def _mark_exercise(name: str, code: list[Cell]) -> tuple[str, str]:
    """The status that the last check gave, and a note for the instructor."""
    answers = [(fingerprint(cell.text), cell) for cell in code if defines(name, cell.text)]
    present = {answer for answer, _ in answers}
    checks = [(v, c) for c in code if "check(" in c.text and (v := read_verdict(name, c.output))]
    if not checks:
        return NOT_CHECKED, _why_no_verdict([c for c in code if name in _exercises_in([c])])
    # A new kernel counts from 1 again, so a check of code that is still there comes first.
    checks.sort(key=lambda pair: (pair[0].code in present, pair[1].execution_count))
    verdict, check = checks[-1]
    run_later = [a for a, cell in answers if cell.execution_count > check.execution_count]
    notes = [verdict.advice] if verdict.status == "wrong" else []
    if verdict.code and (verdict.code not in present or set(run_later) - {verdict.code}):
        notes.insert(0, "The answer was changed after its check.")
    elif not verdict.code and run_later:
        notes.insert(0, "The answer ran again after its check, and may have been changed.")
    if verdict.status != "right" and any(other.status == "right" for other, _ in checks):
        notes.insert(0, "Another check of it has a tick, but the last one counts.")
    return verdict.status, " ".join(notes)


def _why_no_verdict(checks: list[Cell]) -> str:
    if not checks:
        return "Its check was deleted."
    if error := checks[-1].error:
        return f"Its check stopped with the error {error}."
    if checks[-1].execution_count:
        return "The output of its check was cleared."
    return "Its check was never run, or its output was cleared."


@cache
def _handouts() -> dict[str, list[Cell]]:
    return {solution.stem: cells_of(handout_of(solution)) for solution in solutions()}


def _exercises_in(cells: list[Cell]) -> list[str]:
    code = "\n".join(cell.text for cell in cells if cell.is_code)
    return re.findall(r"\bcheck\(\s*(\w+)\s*\)", code)
