"""The solutions themselves run under nbval."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest

from crec_lab.cli import main
from crec_lab.course.handout import SOLUTION, handout_of, solutions
from tests.notebooks import execute, printed, solution

each_notebook = pytest.mark.parametrize("path", solutions(), ids=lambda path: path.stem)


@each_notebook
def test_a_solution_reads_well_on_github(path):
    text, notebook = path.read_text(encoding="utf-8"), nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert len(text.encode()) < 1_500_000 and "widgets" not in notebook.metadata
    assert not re.search(r"[\"' ](/home|/root|/tmp|/Users|/work|[A-Z]:\\\\)|widget-view", text)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert "is used until" not in printed(notebook) and "✗" not in printed(notebook)
    for cell in code:
        assert all(output.get("name") != "stderr" for output in cell.outputs)
        if "course.check(" in cell.source:
            assert "nbval-check-output" in cell.metadata.tags
        if re.search(
            r"crec_lab\.(load_|compare|run\()", cell.source
        ):  # its bar depends on the cache
            assert "nbval-check-output" not in cell.metadata.get("tags", ())
        if re.search(r"\.(explore|plot)_", cell.source):
            assert "image/png" in cell.outputs[-1].data


@each_notebook
def test_a_handout_holds_no_solution(path):
    handout = handout_of(path)
    for solved, cell in zip(nbformat.read(path, 4).cells, handout.cells, strict=False):
        assert not cell.get("outputs") and not re.search("SOLUTION|HIDDEN|passes\\(", cell.source)
        if region := SOLUTION.search(solved.source):
            assert solved.metadata.nbgrader.solution
            assert not any(line in cell.source for line in region[0].splitlines() if line)
    has_exercises = any("course.check(" in cell.source for cell in handout.cells)
    assert ("save the notebook" in handout.cells[-1].source) == has_exercises


def test_the_real_data_notebook_uses_refcoco_when_it_is_there(real_data, one_worker, monkeypatch):
    monkeypatch.setenv("CREC_LAB_DATA", str(real_data / "annotations"))
    notebook = handout_of(solution("refcoco"))
    for cell in notebook.cells:
        cell.source = cell.source.replace("seeds=[seed])", "seeds=[seed], epochs=1)")
    outputs = [o for cell in execute(notebook).cells for o in cell.get("outputs", [])]
    text = "\n".join(output.get("data", {}).get("text/plain", "") for output in outputs)
    assert "<refcoco: " in text and re.search(r"person +\d+ +5498 +5273 +60357", text)
    assert sum("image/png" in o.get("data", {}) and "<Answer" in str(o.data) for o in outputs) == 2


def stored_text(name):
    cells = nbformat.read(solution(name), 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)


def test_a_reader_on_the_web_gets_real_results():
    assert "<refcoco: " in stored_text("refcoco") and "is not here" not in stored_text("refcoco")
    assert "a woman in uniform" in stored_text("pretrained")


@pytest.mark.parametrize(("name", "from_the_paper"), [("refcoco", {"3.5"}), ("your_method", set())])
def test_a_model_answer_quotes_the_outputs_above_it(name, from_the_paper):
    [answer] = [c.source for c in nbformat.read(solution(name), 4).cells if c.id == "written"]
    quoted, shown = (set(re.findall(r"\d+\.\d+", text)) for text in (answer, stored_text(name)))
    assert len(quoted) > 3 and quoted - shown == from_the_paper


def test_every_link_in_a_handout_leads_somewhere(tmp_path):
    main(["handout", str(tmp_path)])
    texts = [
        cell.source for path in tmp_path.glob("*.ipynb") for cell in nbformat.read(path, 4).cells
    ]
    texts.append((tmp_path / "glossary.md").read_text("utf-8"))
    links = re.findall(r"\]\((?!https:)([\w./]+\.\w+)\)", "\n".join(texts))
    assert links and all((tmp_path / link).exists() for link in links)


def test_handout_keeps_a_students_work(tmp_path, capsys):
    main(["handout", str(folder := tmp_path / "my lab")])
    first, second, *others = sorted(folder.glob("*.ipynb"))
    assert len(others) == 12
    first.write_text("my work")
    second.unlink()
    main(["handout", str(folder)])
    assert first.read_text() == "my work" and nbformat.read(second, 4) == handout_of(solutions()[1])
    assert "Wrote 1 notebooks" in capsys.readouterr().out


def test_the_wheel_carries_the_course(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    subprocess.run([sys.executable, "-m", "crec_lab", "handout", "lab"], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("lab/*.ipynb"))) == 14 and (tmp_path / "lab/glossary.md").exists()
    for name in (
        "notebooks/01_tour.ipynb",
        "grids/paper/table2.toml",
        "data/paper/results.csv",
    ):
        assert (tmp_path / "crec_lab/bundled" / name).is_file()
    subprocess.run([sys.executable, "-m", "crec_lab", "diagrams", "art"], cwd=tmp_path, check=True)


def test_doctor_passes_here_and_says_what_to_change(monkeypatch, tmp_path, capsys):
    main(["doctor"])
    assert capsys.readouterr().out.endswith("Ready for class.\n")
    (tmp_path / "file").touch()
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path / "file/cache"))
    with pytest.raises(SystemExit, match="2 of 5 checks failed"):
        main(["doctor"])
    assert "set CREC_LAB_CACHE" in capsys.readouterr().out
