import copy
import csv
import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook, new_output

from crec_lab.cli import main
from crec_lab.course import submissions
from crec_lab.course.exercises import EXERCISES
from crec_lab.course.handout import handout_of, solutions
from crec_lab.course.students import students_of
from crec_lab.course.submissions import list_files
from crec_lab.course.verdicts import Verdict, fingerprint, format_verdict, read_verdict
from tests.notebooks import execute, solution
from tests.support import needs_links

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
        ".DS_Store": b"",
        ". Budi/02_tasks.ipynb": SOLVED,
        "hal.zip": zipped({}),
    }
    rows = graded(tmp_path, files)
    earning = dict.fromkeys(["Zoë", "ann", "bo", "cy", ". Budi"], "1")
    others = "'=SUM(A1) blank cut other di ed flo gus j.doe hal"
    assert by_student(rows, "points") == earning | dict.fromkeys(others.split(), "0")
    notes = by_student(rows, "notes")
    assert notes["ann"] == "" and notes["Zoë"].endswith("not marked: the file 03_mattnet.pdf")
    assert "an empty folder or zip" in notes["hal"] and "not a zip file" in notes["gus"]
    assert (
        "only: the file a.html, the file b.docx." in notes["ed"]
        and "not a notebook" in notes["cut"]
    )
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
    top = [nbformat.read(TASKS, 4).cells[0], changed(says_so, id="ran", source="print('It ran.')")]
    rows = graded(tmp_path, {f"{n}.ipynb": saved([*top, *case[2:]]) for n, case in cases.items()})
    assert by_student(rows, "iou") == {name: case[0] for name, case in cases.items()}
    for name, note in by_student(rows, "notes").items():
        assert cases[name][1] in note and bool(note) == bool(cases[name][1]), name


def test_a_tick_that_names_no_code_counts_with_a_note_if_the_answer_ran_later(tmp_path):
    tick = new_output("stream", text="✓ iou is right.\n")
    check = new_code_cell(CHECK, execution_count=2, outputs=[tick])
    files = {f"{n}.ipynb": saved([new_code_cell(RIGHT, execution_count=n), check]) for n in (1, 3)}
    before, after = graded(tmp_path, files)
    assert (before["points"], after["points"]) == ("1", "1")
    assert not before["notes"] and "may have been changed" in after["notes"]


def test_no_cell_runs(tmp_path):
    stray = new_code_cell(f"open({str(tmp_path / 'trace')!r}, 'w')")
    notebook = nbformat.read(TASKS, 4)
    [row] = graded(tmp_path, {"ann.ipynb": saved([stray, *notebook.cells])})
    assert row["points"] == "1" and not (tmp_path / "trace").exists()


def test_every_solution_earns_full_marks_apart_and_joined(tmp_path):
    notebooks = {path.name: json.loads(path.read_bytes()) for path in solutions()}
    joined = {"cells": [cell for one in notebooks.values() for cell in one["cells"]]}
    files = {f"ann/{name}": json.dumps(one).encode() for name, one in notebooks.items()}
    rows = graded(tmp_path, files | {"bo.ipynb": json.dumps(joined).encode()})
    ann, bo = rows[: len(notebooks)], rows[len(notebooks) :]
    assert sum(int(row["points"]) for row in ann) == len(EXERCISES)
    assert [row["notebook"] for row in ann] == [path.stem for path in solutions()]
    assert any(row["written_answer"] for row in ann)
    for column in ("notebook", "points", "out_of", "written_answer"):
        assert [row[column] for row in ann] == [row[column] for row in bo]


def test_an_answer_whose_cell_failed_gets_no_tick_for_the_earlier_function():
    broken = [RIGHT.replace("):", ")", 1), f"import no_such_module\n{RIGHT}"]
    sources = [SET_UP, RIGHT, broken[0], CHECK, broken[1], CHECK, CHECK, RIGHT, CHECK]
    notebook = new_notebook(cells=[*map(new_code_cell, sources)])
    NotebookClient(notebook, allow_errors=True).execute()
    printed = [cell.outputs[0].text for cell in notebook.cells if cell.source == CHECK]
    assert [read_verdict("iou", text).status for text in printed] == ["wrong"] * 3 + ["right"]
    assert "ended in an error" in printed[0]


def test_a_student_beyond_a_limit_costs_only_that_row(tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "MOST_BYTES", 2_000_000)
    monkeypatch.setattr(submissions, "MOST_FILES", 50)
    nested = [zipped({"a.ipynb": SOLVED})]
    for _ in range(3):
        nested.append(zipped({"inner.zip": nested[-1]}))
    with zipfile.ZipFile(lzma := io.BytesIO(), "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("a.ipynb", SOLVED)
    files = {
        "three deep.zip": nested[2],
        "four deep.zip": nested[3],
        "large.ipynb": SOLVED + b" " * 2_000_000,
        "weights/a.ipynb": SOLVED,
        "weights/model.safetensors": bytes(3_000_000),
        "many.zip": zipped({f"{n}.txt": "" for n in range(51)}),
        "lzma.zip": lzma.getvalue(),
        "brackets.ipynb": b"[" * 100_000,
        "powershell.zip": zipped({"w\\a.ipynb": SOLVED, "w\\.ipynb_checkpoints\\a.ipynb": SOLVED}),
    }
    rows = graded(tmp_path, files)
    marked = {student for student, points in by_student(rows, "points").items() if points == "1"}
    assert marked == {"three deep", "weights", "powershell"}
    causes = {"four deep": "3 deep", "large": "2 MB", "many": "50 files", "lzma": "compression"}
    for student, cause in (causes | {"brackets": "Recursion"}).items():
        assert cause in by_student(rows, "notes")[student]


@needs_links
def test_links_are_not_followed(tmp_path):
    (tmp_path / "in/bo").mkdir(parents=True)
    (tmp_path / "in/bo/up").symlink_to("..")
    (tmp_path / "in/bo/mine.ipynb").symlink_to("../ann.ipynb")
    ann, bo = graded(tmp_path, {"ann.ipynb": SOLVED})
    assert (ann["points"], bo["points"]) == ("1", "0") and "the link mine.ipynb" in bo["notes"]


def test_nothing_below_an_entry_changes_its_name(tmp_path, caplog):
    paths = ["hw_02_2026_tasks.ipynb", "A_7_assignsubmission_file/a.ipynb"]
    rows = graded(tmp_path, {f"ann/{path}": SOLVED for path in paths})
    assert [row["student"] for row in rows] == ["ann", "ann"] and "only student" in caplog.text


ATTEMPT = "attempt_2026-03-02-10-15-07"


@pytest.mark.parametrize(
    "names",
    [
        {"ann.li": "ann.li", "bo.tar.gz": "bo", "hw_02_2026_a.ipynb": "hw_02_2026_a"},
        {"roe_11_9001_a.zip": "roe", "roe_LATE_11_9002_b": "roe", "_12_text.html": "12"},
        {"anon_aB3xZ_9001_a.ipynb": "anon_aB3xZ", "LATE_anon_12345_9002_a.ipynb": "anon_12345"},
        {"A_B_7_assignsubmission_file_": "A_B", "C_8_assignsubmission_onlinetext": "C"},
        {f"Lab_1_2023001_{ATTEMPT}.txt": "2023001", f"Lab_1_roe_{ATTEMPT}_a_1_234_.ipynb": "roe"},
    ],
    ids=["no platform", "Canvas", "anonymous Canvas", "Moodle", "Blackboard"],
)
def test_a_platforms_pattern_applies_if_it_fits_every_entry(names):
    assert {entry: name for entry, [(name, _)] in students_of(set(names)).items()} == names


def test_namesakes_get_their_ids(tmp_path):
    rows = graded(tmp_path, {f"A_{id}_assignsubmission_file/a.ipynb": SOLVED for id in (7, 9)})
    assert [row["student"] for row in rows] == ["A (7)", "A (9)"]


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
    assert [member.path for member in list_files(file)] == [("Zoë", "a.ipynb")]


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


@pytest.mark.skipif(sys.platform == "win32", reason="the manual's commands need a Unix shell")
def test_running_again_with_nbconvert_undoes_a_forged_output_but_not_a_forged_check(tmp_path):
    notebooks = submissions_to_run_again(first_exercise(handout_of(TASKS)))
    notebooks["solved"].metadata.kernelspec.name = "a-kernel-of-my-own"
    notebooks["run fails"] = copy.deepcopy(notebooks["forged output"])
    notebooks["run fails"].cells.insert(0, new_code_cell("import os; os._exit(1)"))
    files = {f"{name}.ipynb": nbformat.writes(one).encode() for name, one in notebooks.items()}
    files["not run.ipynb.txt"] = files["forged output.ipynb"]
    assert by_student(graded(tmp_path, files), "iou")["forged output"] == "right"
    (tmp_path / "grades.csv").unlink()
    manual = (Path(__file__).parents[2] / "docs/teaching.md").read_text(encoding="utf-8")
    commands = re.search(r"^find again.*?(?=^crec-lab)", manual, re.DOTALL | re.MULTILINE)[0]
    commands = re.sub(r"docker run .* IMAGE", "", commands).replace("/lab/one.ipynb", "{}")
    commands = commands.replace("jupyter", f"'{sys.executable}' -m").replace("again", "in")
    subprocess.run(commands, shell=True, cwd=tmp_path, check=True)
    assert by_student(graded(tmp_path, {}), "iou") == {
        "solved": "right",
        "wrong": "wrong",
        "forged output": "wrong",
        "forged check": "right",
        "run fails": "not checked",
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
