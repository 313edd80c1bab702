import csv

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from crec_lab.cli import main
from crec_lab.course.handout import handout_of, solutions

TASKS, REFCOCO = solutions()[1], solutions()[8]


def solved(*added, iou=None, path=TASKS):
    notebook = nbformat.read(path, 4)
    notebook.cells[2:2] = map(new_code_cell, added)
    for cell in notebook.cells:
        cell.source = iou if iou and cell.id == "iou" else cell.source
    return nbformat.writes(notebook).encode()


HELPER = "%time from pycocotools.mask import iou as theirs\nprint('x' * 10**7)"
SUBMISSIONS = {
    "Zoë/02_tasks.ipynb": b"\xef\xbb\xbf"
    + solved(HELPER, iou="def iou(a, b):\n    return theirs([a], [b], [0]).item()"),
    "=SUM(A1).ipynb": nbformat.writes(handout_of(TASKS)).encode(),
    "looping.ipynb": solved(iou="def iou(a, b):\n    while True: pass"),
    "unruly.ipynb": solved(
        "input()", "def (", "import os; os._exit(0)", iou="def iou(a, b): 1 / 0"
    ),
    "borrowed.ipynb": solved(iou="from crec_lab.data.boxes import iou"),
    "writer.ipynb": solved(path=REFCOCO),
    "blank_02_tasks.ipynb": b"",
    "cut.ipynb": solved()[:500],
    "other.ipynb": nbformat.writes(nbformat.v4.new_notebook()).encode(),
    "Zoë/.ipynb_checkpoints/02_tasks-checkpoint.ipynb": solved(),
}


def test_every_submission_gets_its_row(tmp_path):
    for name, content in SUBMISSIONS.items():
        (file := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    command = ["grade", str(tmp_path / "in"), "--out", str(out := tmp_path / "grades.csv")]
    main([*command, "--timeout", "10"])
    with out.open(encoding="utf-8-sig", newline="") as file:
        rows = {row["student"]: row for row in csv.DictReader(file)}
    marks = {name: (row["points"], row["out_of"], row["iou"]) for name, row in rows.items()}
    assert marks == {
        "Zoë": ("2", "2", "right"),
        "'=SUM(A1)": ("0", "2", "not attempted"),
        "looping": ("1", "2", "wrong"),
        "unruly": ("1", "2", "wrong"),
        "borrowed": ("1", "2", "wrong"),
        "writer": ("1", "1", ""),
        "blank_02_tasks": ("0", "2", ""),
        "cut": ("0", "", ""),
        "other": ("0", "", ""),
    }
    assert rows["looping"]["notes"] == "iou: It ran for more than 10 s."
    for cause in ("EOFError", "SyntaxError", "ended the Python process", "ZeroDivisionError"):
        assert cause in rows["unruly"]["notes"]
    assert "not a notebook" in rows["cut"]["notes"]
    assert "Forgetting is severe" in rows["writer"]["written_answer"]

    before = out.read_bytes()
    with pytest.raises(SystemExit, match="may hold your edits"):
        main(command)
    assert out.read_bytes() == before


def test_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(SystemExit, match="No .ipynb files"):
        main(["grade", str(tmp_path), "--out", str(tmp_path / "grades.csv")])
