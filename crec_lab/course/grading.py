"""Marks submitted notebooks by the verdicts that their checks printed. No student's code runs."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from crec_lab.course.handout import handout_of, solutions
from crec_lab.course.students import GRADESCOPE_LIST, Student, name_students, read_gradescope_list
from crec_lab.course.submissions import Cell, Place, cells_of, find_files, read_notebook
from crec_lab.course.verdicts import defines, fingerprint, read_verdict
from crec_lab.course.written import fitted, written_answer
from crec_lab.errors import InputError
from crec_lab.lab.support.spreadsheets import write_csv

FIRST, LAST = ["student", "file", "notebook", "points", "out_of"], ["notes", "written_answer"]
NOT_CHECKED = "not checked"

Row = dict[str, Any]


def grade_folder(folder: Path, out: Path) -> pd.DataFrame:
    """Marks the submissions in a folder or zip, writes the table to `out`, and returns it.

    The table has a row for each notebook, and one for each student who handed in no notebook.
    """
    if out.exists():
        raise InputError(f"{out} exists, and may hold your edits. Move it, or give another --out.")
    files: dict[Place, list[Cell] | None] = {}
    listed: dict[Place, list[Student]] = {}
    for place, file in find_files(folder):
        if file.name == GRADESCOPE_LIST:
            listed |= read_gradescope_list(place, file)
        elif (cells := read_notebook(file)) is not None or place:
            files[place or (folder.name,)] = cells
    if not files:
        raise InputError(f"No submissions are in {folder}. Give a folder or a whole zip of them.")
    notebooks = {place: _recognise(cells, place[-1]) for place, cells in files.items()}
    handed_in = defaultdict(list)
    for place, students in name_students(notebooks, listed).items():
        for student in students:
            handed_in[student].append(place)
    rows = [
        {"student": student} | row
        for student, places in sorted(handed_in.items())
        for row in _rows_of_student({place: files[place] for place in places}, notebooks)
    ]
    table = pd.DataFrame(rows, dtype=object)
    table["notes"] = [fitted(" | ".join(note[:300] for note in notes)) for notes in table.notes]
    exercises = [name for cells in _handouts().values() for name in _exercises_in(cells)]
    table = table.reindex(columns=[*FIRST, *(name for name in exercises if name in table), *LAST])
    out.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table, out, "utf-8-sig")  # for Excel
    return table


def _rows_of_student(
    files: dict[Place, list[Cell] | None], notebooks: dict[Place, str | None]
) -> list[Row]:
    """Files that are no notebooks get a row only if the student handed in nothing else."""
    marked = [p for p, cells in files.items() if cells is not None or ".ipynb" in p[-1].lower()]
    others = [place for place in files if place not in marked]
    names = ", ".join(place[-1] for place in others)
    if not marked:
        note = f"No notebook was handed in, only: {names}. Ask for the .ipynb file."
        return [{"file": "/".join(others[0]), "points": 0, "notes": [note]}]
    rows: list[Row] = [mark(files[p], notebooks[p]) | {"file": "/".join(p)} for p in marked]
    for row in rows:
        if row["notebook"] and [notebooks[p] for p in marked].count(row["notebook"]) > 1:
            row["notes"].insert(0, "This student handed in this notebook more than once.")
        if others:
            row["notes"].append(f"Also handed in, and not marked: {names}")
    return rows


def mark(cells: list[Cell] | None, notebook: str | None) -> Row:
    """One notebook's columns of the table. `cells` is None if its file cannot be read."""
    row: Row = {"notebook": notebook, "points": 0}
    if cells is None:
        return row | {"notes": ["The file is empty, or not a notebook."]}
    if not notebook:
        return row | {"notes": ["It is none of the lab's notebooks."]}
    handout, code = _handouts()[notebook], [cell for cell in cells if cell.is_code]
    results = {name: _mark_exercise(name, code) for name in _exercises_in(handout)}
    statuses = {name: status for name, (status, _) in results.items()}
    notes = [f"{name}: {note}" for name, (_, note) in results.items() if note]
    if not results:
        notes = ["This notebook has no exercises."]
    elif not any(cell.output or cell.error for cell in code):
        notes = ["The outputs were cleared, or no check was run. Ask for a run and saved copy."]
    written, on_written = written_answer(cells, handout)
    return row | {
        "points": [*statuses.values()].count("right"),
        "out_of": str(len(results)),  # as text, or the blanks of other rows would make it a float
        **statuses,
        "notes": notes + on_written,
        "written_answer": written,
    }


def _mark_exercise(name: str, code: list[Cell]) -> tuple[str, str]:
    """The status that the last check gave, and a note for the instructor."""
    answers = [(fingerprint(cell.text), cell) for cell in code if defines(name, cell.text)]
    present = [answer for answer, _ in answers]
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


def _recognise(cells: list[Cell] | None, file_name: str) -> str | None:
    """Which notebook it is: by its exercises, since platforms rename files, or else by its name."""
    code, checked = "\n".join(cell.text for cell in cells or []), _exercises_in(cells or [])
    evidence = {
        notebook: (
            sum(name in checked or defines(name, code) for name in _exercises_in(handout)),
            f"{notebook}.ipynb" in file_name,
        )
        for notebook, handout in _handouts().items()
    }
    best = max(evidence, key=evidence.__getitem__)
    return best if any(evidence[best]) else None
