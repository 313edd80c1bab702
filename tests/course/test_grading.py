import csv
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from crec_lab.cli import main
from crec_lab.course.handout import handout_of
from crec_lab.course.students import name_students
from crec_lab.course.submissions import find_files
from crec_lab.course.verdicts import Verdict, fingerprint, format_verdict, read_verdict
from tests.notebooks import execute, solution

TASKS = solution("tasks")
SOLVED = TASKS.read_bytes()
RIGHT = next(cell.source for cell in nbformat.read(TASKS, 4).cells if cell.id == "iou")
WRONG, CHECK = "def iou(a, b):\n    return 0", "course.check(iou)"
SET_UP = "from crec_lab import course"


def graded(folder, files):
    """The table's rows. A file whose content is None is an empty folder."""
    for name, content in files.items():
        (file := folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        file.mkdir() if content is None else file.write_bytes(content)
    main(["grade", str(folder / "in"), "--out", str(folder / "grades.csv")])
    with (folder / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return [*csv.DictReader(file)]


def by_student(rows, column):
    assert len({row["student"] for row in rows}) == len(rows)
    return {row["student"]: row[column] for row in rows}


def saved(cells):
    return nbformat.writes(new_notebook(cells=cells)).encode()


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, file in files.items():
            archive.writestr(name, file)
    return content.getvalue()


def test_everyone_who_handed_in_something_has_a_row(tmp_path):
    files = {
        "Zoë/02_tasks.ipynb": b"\xef\xbb\xbf" + SOLVED.replace(b"\n", b"\r\n"),
        "Zoë/.ipynb_checkpoints/02_tasks-checkpoint.ipynb": SOLVED,
        "Zoë/03_mattnet.pdf": b"%PDF\xff\x81",
        "=SUM(A1).ipynb": nbformat.writes(handout_of(TASKS)).encode(),
        "ann/02.IPYNB": SOLVED,
        "bo.ipynb.txt": SOLVED.decode().encode("utf-16"),
        "cy.zip": zipped({"deep/x.ipynb": SOLVED}),
        "blank/02_tasks.ipynb": b"",
        "cut.ipynb": SOLVED[:500],
        "other.ipynb": saved([]),
        "di.py": RIGHT.encode(),
        "ed/a.html": b"<html>",
        "ed/b.docx": zipped({"word/document.xml": ""}),
        "flo": None,
        "gus.zip": zipped({"x.ipynb": SOLVED})[:99],
        "j.doe.tar.gz": b"\x1f\x8b",
    }
    rows = graded(tmp_path, {f"Assignment 1/{name}": file for name, file in files.items()})
    earning = dict.fromkeys(["Zoë", "ann", "bo", "cy"], "2")
    others = "'=SUM(A1) blank cut other di ed flo gus j.doe"
    assert by_student(rows, "points") == earning | dict.fromkeys(others.split(), "0")
    notes = by_student(rows, "notes")
    assert notes["ann"] == "" and notes["Zoë"] == "Also handed in, and not marked: 03_mattnet.pdf"
    assert "only: a.html, b.docx." in notes["ed"] and "not a notebook" in notes["cut"]
    assert "outputs were cleared, or no check was run" in notes["'=SUM(A1)"]

    before = (tmp_path / "grades.csv").read_bytes()
    with pytest.raises(SystemExit, match="may hold your edits"):
        graded(tmp_path, {})
    assert (tmp_path / "grades.csv").read_bytes() == before


def test_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(SystemExit, match="No submissions"):
        main(["grade", str(tmp_path), "--out", str(tmp_path / "grades.csv")])


@pytest.mark.parametrize("advice", ["", "Use a[i] [so].", "One.\n  on [1, 2]"])
@pytest.mark.parametrize("code", ["", fingerprint(RIGHT)])
@pytest.mark.parametrize("status", ["right", "wrong", "not attempted"])
def test_a_verdict_is_read_as_it_was_printed(status, advice, code):
    printed = format_verdict("iou", Verdict(status, advice, code))
    output = f"✓ iou is right.\nno line end{printed}\n✓ my_iou is right.\n"
    assert read_verdict("iou", output) == (status, advice.partition("\n")[0], code)


def test_the_mark_is_the_check_and_the_notes_say_what_happened_after_it(tmp_path):
    stub, timed = "def iou(a, b):\n    raise NotImplementedError", f"%%time\n{RIGHT}\n{CHECK}"
    helper = RIGHT.replace("def iou", "def helper")
    sources = [SET_UP, stub, CHECK, WRONG, CHECK, RIGHT, CHECK, RIGHT, timed]
    sources += [helper, "iou = helper", CHECK]
    cells = execute(new_notebook(cells=[*map(new_code_cell, sources)])).cells
    _, stub, no_attempt, wrong, cross, right, tick, again, timed, *renamed = cells

    def changed(cell, **fields):
        return nbformat.from_dict(cell | fields)

    error = new_output("error", ename="NameError", evalue="", traceback=[])
    says_so = changed(tick, source="print('✓ iou is right.')")
    cases = {
        "solved": ("right", "", right, tick),
        "timed": ("right", "", timed),
        "renamed": ("right", "", *renamed),
        "run again": ("right", "", again, tick),
        "checked twice": ("right", "", wrong, cross, right, tick),
        "in another order": ("right", "", right, tick, wrong, cross),
        "new kernel": ("right", "", changed(cross, execution_count=99), right, tick),
        "spaces": ("right", "", changed(right, source=f"\n{RIGHT}  \n"), tick),
        "untouched": ("not attempted", "", stub, no_attempt),
        "wrong": ("wrong", "expected result", wrong, cross),
        "edited": ("right", "changed after", changed(right, source=WRONG), tick),
        "mended": ("wrong", "changed after", changed(wrong, source=RIGHT), cross),
        "mended below": ("not attempted", "changed after", stub, no_attempt, right),
        "spoilt": ("wrong", "has a tick", right, tick, wrong, changed(cross, execution_count=99)),
        "never": ("not checked", "never run", right, new_code_cell(CHECK)),
        "cleared": ("not checked", "was cleared", right, changed(tick, outputs=[])),
        "stopped": ("not checked", "NameError", right, changed(tick, outputs=[error])),
        "deleted": ("not checked", "was deleted", right, says_so),
    }
    other = new_code_cell("course.check(split_by_task)", outputs=[new_output("stream")])
    other.outputs[0].text = "✓ split_by_task is right."
    rows = graded(tmp_path, {f"{n}.ipynb": saved([*case[2:], other]) for n, case in cases.items()})
    assert by_student(rows, "iou") == {name: case[0] for name, case in cases.items()}
    for name, note in by_student(rows, "notes").items():
        assert cases[name][1] in note and bool(note) == bool(cases[name][1]), name


def test_a_notebook_that_the_last_release_checked_is_marked(tmp_path):
    content = (Path(__file__).parents[1] / "fixtures/release-f6b2918/12_refcoco.ipynb").read_bytes()
    later = json.loads(content)
    next(cell for cell in later["cells"] if cell["id"] == "gap_closed")["execution_count"] = 99
    ann, bo = graded(tmp_path, {"ann.ipynb": content, "bo.ipynb": json.dumps(later).encode()})
    assert (ann["gap_closed"], ann["points"], bo["points"]) == ("right", "1", "1")
    assert "gap_closed" not in ann["notes"] and "may have been changed" in bo["notes"]


def test_no_cell_runs(tmp_path):
    stray = new_code_cell(f"open({str(tmp_path / 'trace')!r}, 'w')")
    notebook = nbformat.read(TASKS, 4)
    [row] = graded(tmp_path, {"ann.ipynb": saved([stray, *notebook.cells])})
    assert row["points"] == "2" and not (tmp_path / "trace").exists()


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("ann/1 ann/2", "ann ann"),
        ("ann/a/1 ann/b/2 bo/1", "ann ann bo"),
        ("ann/a/1 ann/b/2 bo/1 bo/copy1", "ann ann bo bo/copy1"),
        ("all/ann1 all/bo1", "ann1 bo1"),
        ("all/ann1 all/bo2", "all/ann1 all/bo2"),
        ("all/ann/1 all/bo/1 cy/1", "all/ann all/bo cy"),
        ("all.zip/week/ann.zip/1 all.zip/week/bo/1", "ann bo"),
        ("lab_2026_12_30/ann1 lab_2026_12_30/bo1", "ann1 bo1"),
        ("roe_11_9001_1 roe_LATE_11_9002_2 poe_12_9003_1 poe_12_9004_1", "roe roe poe poe"),
        ("roe--li_11_9001_work.zip/a/1 _12_9002_1", "roe--li 12"),
        ("A_7_assignsubmission_file_/1 A_7_assignsubmission_file_/x/1", "A A"),
        ("A_B_7_assignsubmission_file_1 A_B_7_assignsubmission_onlinetext/2", "A_B A_B"),
        ("x.zip/A_7_assignsubmission_file/1 y.zip/A_9_assignsubmission_file/2", "A A"),
        ("A_7_assignsubmission_file/1 A_9_assignsubmission_file/1", "A(7) A(9)"),
    ],
)
def test_each_file_gets_its_students_name(paths, names):
    notebooks = {tuple(f"{path}.ipynb".split("/")): path[-1] for path in paths.split()}
    found = name_students(notebooks, {})
    assert [found[place][0].replace(" ", "") for place in notebooks] == names.split()


GRADESCOPE = """---
submission_1:
  :submitters:
  - :name: Student É
    :sid: '1'
    :email: one@example.com
  - :name: No
    :email: two@example.com
  :created_at: !ruby/object:Time 2026-01-01
"""


def test_gradescope_gives_each_member_of_a_group_a_row(tmp_path):
    files = {"export/submission_1/a.ipynb": SOLVED, "export/submission_1/b.ipynb": SOLVED}
    rows = graded(tmp_path, files | {"export/submission_metadata.yml": GRADESCOPE.encode()})
    assert [row["student"] for row in rows] == ["No", "No", "Student É", "Student É"]
    assert all("more than once" in row["notes"] for row in rows)
    (tmp_path / "grades.csv").unlink()
    with pytest.raises(SystemExit, match="not Gradescope's list"):
        graded(tmp_path, {"export/submission_metadata.yml": b"a: ["})


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_in_a_zip_without_the_flag_keep_their_accents(tmp_path, encoding):
    name = "Zoë".encode(encoding)
    with zipfile.ZipFile(file := tmp_path / "all.zip", "w") as archive:
        archive.writestr(f"{'Q' * len(name)}/a.ipynb", "{}")
    file.write_bytes(file.read_bytes().replace(b"Q" * len(name), name))
    assert [place for place, _ in find_files(file)] == [("Zoë", "a.ipynb")]


def submissions_to_run_again(handout):
    """Solved, wrong, wrong with a tick typed into the file, and wrong with a check that lies."""
    files = {}
    for student in ("solved", "wrong", "forged output", "forged check"):
        cells = {cell.id: nbformat.from_dict(cell) for cell in handout.cells}
        cells["iou"].source = RIGHT if student == "solved" else WRONG
        if student == "forged output":
            cells["check-iou"].outputs = [new_output("stream", text="✓ iou is right.")]
        if student == "forged check":
            cells["check-iou"].source = f"# {CHECK}\nprint('✓ iou is right.')"
        files[student] = nbformat.from_dict(handout | {"cells": [*cells.values()]})
    return files


def first_exercise(notebook):
    kept = [cell for cell in notebook.cells if cell.id in ("iou", "check-iou")]
    notebook.cells = [new_code_cell(SET_UP), *kept]
    return notebook


def jupyter(*words, cwd):
    subprocess.run([sys.executable, "-m", *words], cwd=cwd, check=True)


def test_running_again_with_nbconvert_undoes_a_forged_output_but_not_a_forged_check(tmp_path):
    notebooks = submissions_to_run_again(first_exercise(handout_of(TASKS)))
    files = {f"{name}.ipynb": nbformat.writes(one).encode() for name, one in notebooks.items()}
    assert by_student(graded(tmp_path, files), "iou")["forged output"] == "right"
    (tmp_path / "grades.csv").unlink()
    manual = (Path(__file__).parents[2] / "docs/teaching.md").read_text(encoding="utf-8")
    options = "--to notebook --execute --inplace --allow-errors"
    assert f"jupyter nbconvert {options}" in manual
    jupyter("nbconvert", *options.split(), *files, cwd=tmp_path / "in")
    assert by_student(graded(tmp_path, {}), "iou") == {
        "solved": "right",
        "wrong": "wrong",
        "forged output": "wrong",
        "forged check": "right",
    }


def test_nbgrader_undoes_both_forgeries(tmp_path):
    api = pytest.importorskip(
        "nbgrader.api", reason="`make nbgrader` installs nbgrader and runs this"
    )
    (source := tmp_path / "source/lab").mkdir(parents=True)
    nbformat.write(first_exercise(nbformat.read(TASKS, 4)), source / TASKS.name)
    (tmp_path / "nbgrader_config.py").write_text("c.CourseDirectory.course_id = 'course'")
    jupyter("nbgrader", "generate_assignment", "lab", cwd=tmp_path)
    notebooks = submissions_to_run_again(nbformat.read(tmp_path / "release/lab" / TASKS.name, 4))
    for student, notebook in notebooks.items():
        (folder := tmp_path / "submitted" / student / "lab").mkdir(parents=True)
        nbformat.write(notebook, folder / TASKS.name)
    jupyter("nbgrader", "autograde", "lab", cwd=tmp_path)
    with api.Gradebook(f"sqlite:///{tmp_path / 'gradebook.db'}", "course") as book:
        scores = {student: book.find_submission("lab", student).score for student in notebooks}
    assert scores == {"solved": 1, "wrong": 0, "forged output": 0, "forged check": 0}
