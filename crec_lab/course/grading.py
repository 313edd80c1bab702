"""Marks a folder of submitted notebooks into one table."""

import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Event, Lock
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from crec_lab.course.exercise import Verdict
from crec_lab.course.exercises import EXERCISES
from crec_lab.course.handout import handout_of, solutions
from crec_lab.course.marking import Limits, Stopped, take_steps
from crec_lab.course.replaying import Judgement, Statement, defines, plan
from crec_lab.course.submissions import Cell, Submission, cells_of, find_notebooks, students
from crec_lab.course.written import fitted, written_answer
from crec_lab.errors import InputError, require_integer
from crec_lab.lab.benchmarks import load_benchmark
from crec_lab.lab.experiments.pool import count_workers
from crec_lab.lab.support.digests import digest
from crec_lab.lab.support.files import write_whole
from crec_lab.lab.support.machine import memory_limit
from crec_lab.lab.support.spreadsheets import write_csv

FIRST, LAST = ["student", "file", "notebook", "points", "out_of"], ["notes", "written_answer"]

Row = dict[str, Any]


def grade_folder(folder: Path, out: Path, seconds: int, workers: int | None) -> pd.DataFrame:
    require_integer("timeout", seconds, 1)
    if out.exists():
        raise InputError(f"{out} exists, and may hold your edits. Move it, or give another --out.")
    found = {place or (folder.name,): one for place, one in find_notebooks(folder)}
    if not found:
        raise InputError(f"No .ipynb files in or below {folder}. Put the submissions there.")
    kinds = {place: _recognise(one.cells or [], place[-1]) for place, one in found.items()}
    out.parent.mkdir(parents=True, exist_ok=True)
    load_benchmark()  # the scenes are drawn now, not within a student's time
    journal = out.with_name(f"{out.name}.unfinished")
    marks = _mark_all([(found[p], kinds[p]) for p in found], seconds, workers, journal)
    names = students(kinds)
    rows = [
        {"student": names[p], "file": "/".join(p)} | m for p, m in zip(found, marks, strict=True)
    ]
    table = pd.DataFrame(rows, dtype=object)
    in_order = [name for cells in _handouts().values() for name in _exercises_in(cells)]
    marked = [name for name in dict.fromkeys([*in_order, *EXERCISES]) if name in table]
    table = table.reindex(columns=[*FIRST, *marked, *LAST])
    write_csv(table, out, "utf-8-sig")  # for Excel
    journal.unlink(missing_ok=True)
    return table


def _mark_all(
    notebooks: list[tuple[Submission, str | None]],
    seconds: int,
    workers: int | None,
    journal: Path,
) -> list[Row]:
    """Each mark goes into the journal at once, so that the same command can carry on."""
    marks: dict[str, Row] = {}
    with suppress(OSError, ValueError):
        marks = json.loads(journal.read_bytes())
    keys = [digest(at, one, seconds) for at, one in enumerate(notebooks)]
    workers, writing = count_workers(workers, 1), Lock()
    limits = Limits(seconds, memory_limit() // (2 * workers), Event())

    def mark_and_keep(key: str, submission: Submission, notebook: str | None) -> None:
        try:
            row = mark(submission, notebook, limits)
        except Stopped:
            return
        except Exception as error:
            row = {
                "notebook": notebook,
                "points": "",
                "notes": f"It could not be marked: {error!r}",
            }
        with writing:
            marks[key] = row
            write_whole(journal, json.dumps(marks).encode())

    pool = ThreadPoolExecutor(workers)
    try:
        left = [(key, *one) for key, one in zip(keys, notebooks, strict=True) if key not in marks]
        futures = [pool.submit(mark_and_keep, *arguments) for arguments in left]
        for future in tqdm(as_completed(futures), "Marking", len(futures), disable=None):
            future.result()
    finally:
        limits.stop.set()
        pool.shutdown(cancel_futures=True)
    return [marks[key] for key in keys]


def mark(submission: Submission, notebook: str | None, limits: Limits) -> Row:
    cells, modules = submission
    problem = "The file is empty, or not a notebook." if cells is None else None
    if not notebook:
        return {"points": 0, "notes": problem or "It is none of the lab's notebooks."}
    handout = _handouts()[notebook]
    names = _exercises_in(handout)
    # As text, or the blanks of other rows would make it a float.
    row: Row = {"notebook": notebook, "points": 0, "out_of": str(len(names))}
    if cells is None or not names or not any(cell.is_code for cell in cells):
        return row | {"notes": problem or "This notebook has no exercises."}

    steps, syntax_errors = plan(cells, names)
    results = list(zip(steps, take_steps(steps, modules, limits), strict=True))
    judged = {step: verdict for step, verdict in results if isinstance(step, Judgement)}
    verdicts = {n: _verdict({j: v for j, v in judged.items() if j.exercise == n}) for n in names}
    troubles = list(syntax_errors.values())
    for step, verdict in results:
        if isinstance(step, Statement) and verdict.advice:
            troubles.append(f"Cell {step.cell}, line {step.line}: {verdict.advice}")
    for number, error in syntax_errors.items():
        for name in names:
            if verdicts[name].status == "not attempted" and defines(name, cells[number - 1].text):
                verdicts[name] = Verdict("wrong", error)

    notes = [f"{name}: {v.advice.splitlines()[0]}" for name, v in verdicts.items() if v.advice]
    points = sum(verdict.status == "right" for verdict in verdicts.values())
    notes += dict.fromkeys(troubles) if points < len(names) else []
    written, on_written = written_answer(cells, handout)
    return row | {
        "points": points,
        **{name: verdict.status for name, verdict in verdicts.items()},
        "notes": fitted(" | ".join(note[:300] for note in on_written + notes)),
        "written_answer": written,
    }


def _verdict(judged: dict[Judgement, Verdict]) -> Verdict:
    """That of the answer that counts, or else of the last attempt."""
    ranked = sorted(judged, key=lambda j: (judged[j].status != "not attempted", j.counts, j.cell))
    verdict = judged[ranked[-1]]
    right = [judgement.cell for judgement in judged if judged[judgement].status == "right"]
    if right and verdict.status != "right":
        advice = f"Cell {right[-1]} has a right answer, but cell {ranked[-1].cell} counts."
        return Verdict("wrong", f"{advice} {verdict.advice}")
    return verdict


@cache
def _handouts() -> dict[str, list[Cell]]:
    return {solution.stem: cells_of(handout_of(solution)) for solution in solutions()}


def _exercises_in(cells: list[Cell]) -> list[str]:
    code = [cell.text for cell in cells if cell.is_code]
    found = (name for text in code for name in EXERCISES if defines(name, text))
    return list(dict.fromkeys(found))


def _recognise(cells: list[Cell], file_name: str) -> str | None:
    """By the exercises in it, since course platforms rename files; failing that, by its name."""
    present = set(_exercises_in(cells))
    evidence = {
        name: (len(present & set(_exercises_in(handout))), name in file_name)
        for name, handout in _handouts().items()
    }
    best = max(evidence, key=evidence.__getitem__)
    return best if any(evidence[best]) else None
