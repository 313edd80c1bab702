"""One instructor prepares a folder, and students only read it."""

import json
import os
import shutil
import sys

import nbformat
import pytest

import crec_lab
from crec_lab import course
from crec_lab.cli import main
from crec_lab.lab.features.detr import default_detector
from crec_lab.lab.support.files import file_hash

TINY = {"width": 8, "epochs": 1}


def lesson_in(folder, *cells):
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    nbformat.write(notebook, path := folder / "01_lesson.ipynb")
    return lambda: [path]


def state_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".jpg")
    return {path: (path.stat().st_mtime_ns, file_hash(path)) for path in files}


@pytest.fixture(scope="module")
def stick(tmp_path_factory):
    """Prepared by someone with a strict umask, and then moved."""
    home = tmp_path_factory.mktemp("instructor")
    cells = (
        "import crec_lab\nbenchmark = crec_lab.load_benchmark(tasks='animal, food')",
        f"crec_lab.run('finetune', benchmark, **{TINY})",
        f"def solved():\n    ### BEGIN SOLUTION\n    crec_lab.run('er', benchmark, **{TINY})\n"
        "    ### END SOLUTION\ntry:\n    solved()\nexcept NotImplementedError:\n    pass",
    )
    umask = os.umask(0o077)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("crec_lab.course.prepare.solutions", lesson_in(home, *cells))
        main(["prepare", str(home / "lab")])
    os.umask(umask)
    return shutil.move(home / "lab", home / "memory stick")


@pytest.fixture
def own_cache(stick, tmp_path, monkeypatch):
    monkeypatch.setenv("CREC_LAB_PREPARED", str(stick))
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path / "own"))
    monkeypatch.delenv("CREC_LAB_DATA", raising=False)
    monkeypatch.delenv("CREC_LAB_DETECTOR", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "own"


@pytest.mark.xdist_group("prepared")
def test_a_student_reuses_it_and_writes_only_to_their_own(stick, own_cache, tmp_path):
    before, benchmark = state_of(stick), crec_lab.load_benchmark(tasks="animal, food")
    ready = crec_lab.run("finetune", benchmark, **TINY)
    assert ready.folder.is_relative_to(stick) and not own_cache.exists()
    assert crec_lab.explore_grounding([ready]).figure
    assert "YOUR_DATA" not in crec_lab.explore_tasks(benchmark.dataset).caption.value
    own = [
        crec_lab.run("er", benchmark, **TINY),  # the solution's run is not in it
        crec_lab.run("finetune", benchmark, reuse=False, **TINY),
    ]
    assert all(run.folder.is_relative_to(own_cache) for run in own)
    assert (own[1].accuracy == ready.accuracy).all()
    elsewhere = crec_lab.run("finetune", benchmark, folder=tmp_path / "out", **TINY)
    assert elsewhere.folder.is_relative_to(tmp_path / "out")
    main(["cache", "--clear", "all"])
    assert state_of(stick) == before


@pytest.mark.xdist_group("prepared")
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no Unix permissions")
def test_everyone_can_read_it_and_only_its_owner_write(stick):
    assert {path.stat().st_mode & 0o066 for path in (stick, *stick.rglob("*"))} == {0o044}


@pytest.mark.xdist_group("prepared")
def test_unfinished_work_in_it_is_made_anew(stick, own_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("CREC_LAB_PREPARED", str(copy := shutil.copytree(stick, tmp_path / "half")))
    [record], [manifest] = copy.glob("runs/*/run.json"), copy.glob("features/*/manifest.json")
    record.unlink()
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"images_done": 3}))
    run = crec_lab.run("finetune", crec_lab.load_benchmark(tasks="animal, food"), **TINY)
    assert run.folder.is_relative_to(own_cache) and (own_cache / "features").is_dir()


def test_refcoco_and_the_models_are_found_in_it(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr("crec_lab.course.prepare.solutions", list)
    lab, archive = tmp_path / "lab", real_data / "annotations/refcoco.zip"
    main(["prepare", str(lab), "--data", str(archive)])
    (lab / "detector").mkdir()
    (lab / "vision").mkdir()
    monkeypatch.delenv("CREC_LAB_VISION", raising=False)
    monkeypatch.setenv("CREC_LAB_PREPARED", str(lab))
    monkeypatch.delenv("CREC_LAB_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    assert course.real_data() == lab / "data" and default_detector() == str(lab / "detector")
    assert course.owl_vit_features() == f"hf:{lab / 'vision'}"


def test_each_fault_names_its_mend(tmp_path, monkeypatch):
    monkeypatch.setattr("crec_lab.course.prepare.solutions", lesson_in(tmp_path, "1 / 0"))
    faults = {
        "holds other files": [tmp_path],
        "not RefCOCO's zip": [tmp_path / "lab", "--data", tmp_path],
        "01_lesson.ipynb stopped with ZeroDivisionError": [tmp_path / "lab"],
    }
    for message, arguments in faults.items():
        with pytest.raises(SystemExit, match=message):
            main(["prepare", *map(str, arguments)])
    monkeypatch.setenv("CREC_LAB_PREPARED", str(tmp_path / "unplugged"))
    with pytest.raises(crec_lab.InputError, match="Plug in its drive"):
        crec_lab.load_benchmark()


def test_a_kernel_that_dies_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "crec_lab.course.prepare.solutions", lesson_in(tmp_path, "import os; os._exit(1)")
    )
    with pytest.raises(SystemExit, match="Python was killed in 01_lesson.ipynb"):
        main(["prepare", str(tmp_path / "lab")])
