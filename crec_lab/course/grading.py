"""Marks a folder of submitted notebooks into one table."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from tqdm.auto import tqdm

from crec_lab._support.errors import InputError, require_integer
from crec_lab._support.spreadsheets import write_csv
from crec_lab._support.text import read_text
from crec_lab.benchmark import load_benchmark
from crec_lab.course.exercises import EXERCISES
from crec_lab.course.handout import handout_of, solutions
from crec_lab.course.marking import Step, take_steps
from crec_lab.experiments.pool import count_workers

WRITTEN = "written"  # the id of the cell that takes a written answer
LONGEST_TEXT = 4000


class Cell(NamedTuple):
    id: str
    is_code: bool
    text: str


def grade_folder(folder: Path, out: Path, seconds: int, workers: int | None) -> pd.DataFrame:
    require_integer("timeout", seconds, 1)
    if out.exists():
        raise InputError(f"{out} exists, and may hold your edits. Move it, or give another --out.")
    files = [
        file
        for file in sorted(folder.rglob("*.ipynb"))
        if not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"No .ipynb files in or below {folder}. Unpack the submissions there.")
    out.parent.mkdir(parents=True, exist_ok=True)
    load_benchmark()  # the scenes are drawn now, not within a student's time
    with ThreadPoolExecutor(count_workers(workers, 1)) as pool:
        rows = pool.map(lambda file: mark(file, folder, seconds), files)
        table = pd.DataFrame(tqdm(rows, "Marking", len(files), disable=None), dtype=object)
    first, last = ["student", "file", "notebook", "points", "out_of"], ["notes", "written_answer"]
    marked = [
        name for cells in _handouts().values() for name in _exercises_in(cells) if name in table
    ]
    table = table.reindex(columns=[*first, *marked, *last])
    write_csv(table, out, "utf-8-sig")  # or Excel garbles the names
    return table


def mark(file: Path, folder: Path, seconds: int) -> dict[str, Any]:
    path = file.relative_to(folder)
    student = path.parts[0] if len(path.parts) > 1 else path.stem
    row: dict[str, Any] = {"student": student, "file": path.as_posix(), "points": 0}
    try:
        cells, problem = _cells(json.loads(read_text(file))), None
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        cells, problem = [], "The file is empty, or not a notebook."
    if not (notebook := _recognise(cells, file.name)):
        return row | {"notes": problem or "It is none of the lab's notebooks."}
    names = _exercises_in(_handouts()[notebook])
    row |= {"notebook": notebook, "out_of": str(len(names))}  # or blanks would make it a float
    if problem or not names:
        return row | {"notes": problem or "This notebook has no exercises."}

    steps = [*_own_cells(cells, _handouts()[notebook], names), *map(Step, names)]
    verdicts = take_steps(steps, seconds)
    notes = [
        f"{name}: {v.advice.splitlines()[0][:200]}" for name, v in verdicts.items() if v.advice
    ]
    return row | {
        "points": sum(verdicts[name].status == "right" for name in names),
        **{name: verdicts[name].status for name in names},
        "notes": " | ".join(notes)[:LONGEST_TEXT],
        "written_answer": next((c.text for c in cells if c.id == WRITTEN), "")[:LONGEST_TEXT],
    }


def _cells(notebook: Any) -> list[Cell]:
    return [
        Cell(_id_of(cell), cell["cell_type"] == "code", "".join(cell["source"]).strip())
        for cell in notebook["cells"]
    ]


def _id_of(cell: Any) -> str:
    """Colab moves a cell's id into its metadata, and gives some cells a new one."""
    metadata = cell.get("metadata", {})
    graded_as = metadata.get("nbgrader", {}).get("grade_id")
    return WRITTEN if graded_as == WRITTEN else cell.get("id") or metadata.get("id", "")


@cache
def _handouts() -> dict[str, list[Cell]]:
    return {solution.stem: _cells(handout_of(solution)) for solution in solutions()}


def _exercises_in(cells: list[Cell]) -> list[str]:
    code = "\n".join(cell.text for cell in cells if cell.is_code)
    defined = re.findall(r"^(?:def|class) (\w+)", code, re.MULTILINE)
    return [name for name in dict.fromkeys(defined) if name in EXERCISES]


def _recognise(cells: list[Cell], file_name: str) -> str | None:
    """By the exercises in it, since course platforms rename files; failing that, by its name."""
    present = set(_exercises_in(cells))
    evidence = {
        name: (len(present.intersection(_exercises_in(handout))), name in file_name)
        for name, handout in _handouts().items()
    }
    best = max(evidence, key=evidence.__getitem__)
    return best if any(evidence[best]) else None


def _own_cells(cells: list[Cell], handout: list[Cell], names: list[str]) -> list[Step]:
    """The set-up, the answers and whatever the student added. The lab's experiments are skipped."""
    _, *experiments = (cell for cell in handout if cell.is_code)
    ids, texts = {cell.id for cell in experiments} - set(names), {cell.text for cell in experiments}
    return [
        Step(f"cell {number}", cell.text)
        for number, cell in enumerate(cells, start=1)
        if cell.is_code
        and (set(_exercises_in([cell])) & set(names) or not (cell.id in ids or cell.text in texts))
    ]
