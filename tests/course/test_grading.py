import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from crec_lab.cli import main
from crec_lab.course import marking
from crec_lab.course.handout import handout_of
from crec_lab.course.submissions import Cell, cells_of, find_notebooks, students
from crec_lab.course.written import written_answer
from tests.notebooks import solution

TASKS, REFCOCO = solution("tasks"), solution("refcoco")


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
    main([*command, "--timeout", "3"])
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
    assert rows["looping"]["notes"] == "iou: It ran for more than 3 s."
    for cause in (
        "EOFError",
        "Cell 4, line 1, has a SyntaxError",
        "ended the Python",
        "ZeroDivision",
    ):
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


RIGHT = next(cell.source for cell in nbformat.read(TASKS, 4).cells if cell.id == "iou")
WRONG, CHECK = "def iou(a, b):\n    return 0", "course.check(iou)"


def of_cells(*cells):
    """Each is a source, or a source and its execution count."""
    pairs = [(cell, None) if isinstance(cell, str) else cell for cell in cells]
    made = [new_code_cell(source, execution_count=count) for source, count in pairs]
    return nbformat.writes(nbformat.v4.new_notebook(cells=made)).encode()


def graded(folder, files, *options):
    for name, content in files.items():
        (file := folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    main(["grade", str(folder / "in"), "--out", str(folder / "grades.csv"), *options])
    with (folder / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def test_an_answer_is_marked_as_its_last_check_saw_it(tmp_path):
    uses = "def iou(a, b):\n    return helper(a, b)"
    helper, slow = RIGHT.replace("def iou", "def helper"), "import time\ntime.sleep(99)"
    cases = {
        "right then scratch": ("right", RIGHT, CHECK, WRONG),
        "wrong then unchecked": ("wrong", WRONG, CHECK, RIGHT),
        "checked again": ("right", WRONG, CHECK, RIGHT, CHECK),
        "mended below": ("right", (WRONG, 1), (CHECK, 5), (RIGHT, 4)),
        "mended above": ("right", (RIGHT, 7), (WRONG, 2), (CHECK, 8)),
        "helper below": ("right", (uses, 1), (CHECK, 3), (helper, 2)),
        "below the stub": ("right", "def iou(a, b):\n    raise NotImplementedError", CHECK, RIGHT),
        "no check": ("right", RIGHT),
        "magic": ("right", f"%matplotlib inline\n{helper}", uses, CHECK),
        "experiment": ("right", f"import crec_lab\ncrec_lab.compare()\n{helper}", uses, CHECK),
        "slow": ("right", slow, "while True: pass", RIGHT, CHECK, *[slow] * 9),
        "above the stub": ("right", RIGHT, "def iou(a, b):\n    raise NotImplementedError", CHECK),
        "timed": ("right", f"%%time\n{RIGHT}\n{CHECK}"),
        "captured": ("right", f"\n%%capture out\n%%timeit\n1 / 0\n{RIGHT}", CHECK),
        "written": ("right", f"%%writefile mine.py\n{RIGHT}", "from mine import iou", CHECK),
        "renamed": ("right", WRONG, helper, "iou = helper"),
        "syntax": ("wrong", "\ndef iou(a, b):\n    return a +", CHECK),
    }
    files = {f"{name}.ipynb": of_cells(*cells) for name, (_, *cells) in cases.items()}
    rows = graded(tmp_path, files, "--timeout", "2")
    assert {name: row["iou"] for name, row in rows.items()} == {n: c[0] for n, c in cases.items()}
    assert "iou: Cell 1, line 3, has a SyntaxError" in rows["syntax"]["notes"]
    assert "Cell 3 has a right answer, but cell 2 counts" in rows["wrong then unchecked"]["notes"]


@pytest.mark.skipif(sys.platform != "linux", reason="it stops a process with a signal")
def test_time_without_a_core_does_not_count():
    ours, _theirs = marking._context().Pipe()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        process.send_signal(signal.SIGSTOP)
        threading.Timer(2, _theirs.send, ["late"]).start()
        assert marking._answers_in_time(ours, process.pid, 1, threading.Event())
        process.kill()


def test_exports_of_course_sites_get_rows_or_warnings(tmp_path, caplog):
    essay = nbformat.read(REFCOCO, 4)
    [at] = [n for n, cell in enumerate(essay.cells) if cell.id == "written"]
    essay.cells[at : at + 1] = map(new_markdown_cell, ["long " * 2000 + "start", "and its end"])
    (tmp_path / "work/deep").mkdir(parents=True)
    (tmp_path / "work/deep/x.ipynb").write_bytes(solved())
    zipped = shutil.make_archive(tmp_path / "work", "zip", tmp_path / "work")
    files = {
        "ann/02.IPYNB": solved(),
        "bo/a.ipynb.json": solved(),
        "cy.zip": Path(zipped).read_bytes(),
    }
    files |= {"di/09.txt": json.dumps(essay).encode(), "ed/report.pdf": b"%PDF\xff\x81"}
    rows = graded(tmp_path, {f"Assignment 1/{name}": file for name, file in files.items()})
    assert {name: row["points"] for name, row in rows.items()} == {
        "ann": "2",
        "bo": "2",
        "cy": "2",
        "di": "1",
    }
    assert rows["di"]["written_answer"] == "long " * 2000 + "start\n\nand its end"
    assert "ed/report.pdf holds no notebook" in caplog.text


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("ann/1 ann/2", "ann ann"),
        ("ann/a/1 ann/b/2 bo/1", "ann ann bo"),
        ("ann/1 ann/copy1 bo/1", "ann ann/copy1 bo"),
        ("all/ann1 all/bo1", "ann1 bo1"),
        ("all/ann1 all/bo2", "all/ann1 all/bo2"),
        ("all/ann/1 all/bo/1 cy/1", "all/ann all/bo cy"),
        ("ann/1 cy/final/1 cy/old/1", "ann cy/final cy/old"),
        ("all.zip/ann1 all.zip/bo2 dan1", "all/ann1 all/bo2 dan1"),
        ("monday/kim/1 friday/kim/1 friday/li/1", "monday/kim friday/kim friday/li"),
        ("kim.zip/1 kim/1 li/1", "kim.zip/1 kim/1 li"),
        ("all.zip/week/ann.zip/1 all.zip/week/bo/1", "ann bo"),
    ],
)
def test_each_row_names_its_student_and_no_other(paths, names):
    notebooks = {tuple(path.split("/")): path[-1] for path in paths.split()}
    assert [students(notebooks)[place] for place in notebooks] == names.split()


@pytest.mark.skipif(sys.platform == "win32", reason="it sends Ctrl+C to a process group")
def test_ctrl_c_keeps_finished_marks_and_leaves_no_process(tmp_path):
    runs, child = tmp_path / "runs", tmp_path / "child"
    spawn = f"""
import pathlib, subprocess
if not (file := pathlib.Path({str(child)!r})).exists():
    file.write_text(str((process := subprocess.Popen(["sleep", "99"])).pid)), process.wait()
"""
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.ipynb").write_bytes(of_cells(f"open({str(runs)!r}, 'a').write('x')", RIGHT))
    (tmp_path / "in/b.ipynb").write_bytes(of_cells(spawn, RIGHT))
    command = [sys.executable, "-m", "crec_lab", "grade", "in", "--workers", "1"]
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(2, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=tmp_path, **options) as process:
        while process.poll() is None and not (child.exists() and child.read_text()):
            time.sleep(0.1)
        sleeper = psutil.Process(int(child.read_text()))
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == 130
    assert not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE
    assert [row["iou"] for row in graded(tmp_path, {}).values()] == ["right", "right"]
    assert runs.read_text() == "x" and not [*tmp_path.glob("*.unfinished")]


def test_an_answer_in_the_students_own_module_counts_or_its_absence_is_named(tmp_path, caplog):
    notebook = solved(iou="from boxes import iou")
    files = {f"{name}/02_tasks.ipynb": notebook for name in ("ann", "bo")}
    files |= {"ann/boxes.py": RIGHT.encode(), "cy/boxes.py": RIGHT.encode()}
    rows = graded(tmp_path, files)
    assert (rows["ann"]["iou"], rows["bo"]["iou"]) == ("right", "not attempted")
    assert "No module named 'boxes'" in rows["bo"]["notes"]
    assert "cy/boxes.py holds no notebook" in caplog.text and "ann/" not in caplog.text


def test_a_statement_that_eats_memory_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("MEM_LIMIT", str(4 * 10**8))
    endless = (
        "import time\nkept = []\nfor _ in range(200): kept.append(b'x' * 10**7); time.sleep(0.01)"
    )
    needs_a_little = f"table = b'x' * 60_000_000\n{RIGHT}"
    files = {"a.ipynb": of_cells(endless, RIGHT, CHECK)}
    files["b.ipynb"] = of_cells("most = b'x' * 170_000_000", needs_a_little, CHECK)
    rows = graded(tmp_path, files, "--workers", "1")
    assert rows["a"]["iou"] == rows["b"]["iou"] == "right"
    assert "Cell 1, line 3: It took over 0.2 GB of memory." in rows["a"]["notes"]
    assert (
        "Cell 1, line 1: It took over" in rows["b"]["notes"] and "Cell 2" not in rows["b"]["notes"]
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_in_a_zip_without_the_flag_keep_their_accents(tmp_path, encoding):
    name = "Zoë".encode(encoding)
    with zipfile.ZipFile(file := tmp_path / "all.zip", "w") as archive:
        archive.writestr(f"{'Q' * len(name)}/a.ipynb", of_cells())
    file.write_bytes(file.read_bytes().replace(b"Q" * len(name), name))
    assert [place for place, _ in find_notebooks(file)] == [("Zoë", "a.ipynb")]


HANDOUT = cells_of(handout_of(REFCOCO))
AT = [cell.id for cell in HANDOUT].index("written")
HEADING, STUB = HANDOUT[AT + 1].text.splitlines()[0], HANDOUT[AT]


@pytest.mark.parametrize(
    ("cells", "answer", "note"),
    [
        ([Cell("written", False, f"{HEADING}\nMine")], f"{HEADING}\nMine", ""),
        ([STUB, Cell("new", False, f"{HEADING}\nMine")], f"{HEADING}\nMine", ""),
        ([STUB, Cell("new", True, "# Mine")], "# Mine", ""),
        ([Cell("new", False, "See ![a](attachment:a.png).")], "See [picture].", "a picture"),
        (
            [Cell("new", False, f'<img src="data:image/png;base64,{"A" * 10**5}">')],
            "[picture]",
            "a picture",
        ),
        ([Cell("new", False, "😀" * 20_000)], "😀" * 16_000, "too long"),
        ([STUB], "", "No written answer"),
    ],
    ids=range(7),
)
def test_the_written_words_reach_the_table(cells, answer, note):
    found, notes = written_answer([*HANDOUT[:AT], *cells, *HANDOUT[AT + 1 :]], HANDOUT)
    assert found == answer and len(notes) == bool(note) and note in " ".join(notes)
