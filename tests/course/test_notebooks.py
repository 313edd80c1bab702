"""The solutions themselves run under nbval."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest

import crec_lab
from crec_lab import course
from crec_lab.cli import main
from crec_lab.course.handout import SOLUTION, handout_of, solutions
from crec_lab.lab.datasets.photos import find_photo
from crec_lab.lab.datasets.subset import write_subset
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
        if re.search(r"\.(explore|plot)_", cell.source) and not cell.source.startswith("def "):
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


def test_the_real_data_notebook_trains_on_photographs_when_they_are_there(
    real_data, one_worker, monkeypatch
):
    """With features that need no model, and one seed."""
    monkeypatch.setenv("CREC_LAB_DATA", str(real_data / "photos"))
    notebook = handout_of(solution("refcoco"))
    shorter = {
        "course.owl_vit_features()": "'colours'",
        "seeds=[0, 1, 2])": "seeds=[0], epochs=1, width=8)",
        "seeds=[seed])": "seeds=[seed], epochs=1, width=8)",
    }
    for cell in notebook.cells:
        for whole, short in shorter.items():
            cell.source = cell.source.replace(whole, short)
    notebook.cells.append(
        nbformat.v4.new_code_cell("train(['dmm'], 'OWL-ViT', 'reversed')[0].tasks")
    )
    outputs = [o for cell in execute(notebook).cells for o in cell.get("outputs", [])]
    assert "is not here" not in printed(notebook)
    assert outputs[-1].data["text/plain"].endswith("'person']")
    assert sum("image/png" in o.get("data", {}) and "<Answer" in str(o.data) for o in outputs) == 2


def test_photographs_are_found_only_where_they_are(real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CREC_LAB_DATA", raising=False)
    (data := Path("data")).mkdir()
    shutil.copyfile(real_data / "annotations/refcoco.zip", data / "refcoco.zip")
    assert course.real_data() == data and course.real_data(photographs=True) is None
    assert "--images 4000" in capsys.readouterr().out
    part = crec_lab.load_dataset(real_data / "photos")
    write_subset(part, [0, 1], data / "refcoco-4000-seed0/refcoco", "unc")
    (data / "images").mkdir()
    for image in part.images[:2]:
        shutil.copyfile(photo := find_photo(part, image), data / "images" / photo.name)
    assert course.real_data() == data
    assert course.real_data(photographs=True) == data / "refcoco-4000-seed0"

    monkeypatch.setattr("crec_lab.course.prepare.solutions", list)
    main(["prepare", "lab", "--data", "data"])
    shutil.rmtree(data)
    monkeypatch.setenv("CREC_LAB_PREPARED", str(tmp_path / "lab"))
    assert course.real_data(photographs=True) == tmp_path / "lab/data/refcoco-4000-seed0"


def stored_text(name):
    cells = nbformat.read(solution(name), 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)


def test_a_reader_on_the_web_gets_real_results():
    assert "<Answer" in stored_text("refcoco")
    assert "a woman in uniform" in stored_text("pretrained")


@pytest.mark.parametrize("name", ["refcoco", "your_method"])
def test_a_model_answer_quotes_the_outputs_above_it(name):
    [answer] = [c.source for c in nbformat.read(solution(name), 4).cells if c.id == "written"]
    quoted, shown = (set(re.findall(r"\d+\.\d+", text)) for text in (answer, stored_text(name)))
    assert len(quoted) > 3 and quoted <= shown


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


def test_a_folder_that_cannot_be_made_is_named_in_full(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match=r"Cannot use .*file.deep.work"):
        main(["handout", str(tmp_path / "file/deep/work")])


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
