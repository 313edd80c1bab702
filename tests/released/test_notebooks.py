"""Students keep their copies. The fixture holds the released solutions' code cells."""

import nbformat
import pandas as pd
import pytest

from crec_lab import config
from crec_lab.cli import main

SHORT_RECIPE = {"width": 8, "epochs": 1, "batch_size": 240, "learning_rate": 0.03}


@pytest.mark.xdist_group("released notebooks")  # they share their runs
@pytest.mark.parametrize("number", range(1, 11))
def test_a_released_notebook_runs_with_training_cut_short(
    release, number, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CREC_LAB_DATA", raising=False)
    monkeypatch.setitem(config.RECIPES, "scenes", config.RECIPES["scenes"] | SHORT_RECIPE)
    [path] = release.glob(f"notebooks/{number:02}_*.ipynb")
    cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    names = {"__name__": "__main__"}
    for cell in cells:
        exec(cell, names)
    printed = capsys.readouterr().out
    assert printed.count("✓") == sum("course.check(" in cell for cell in cells)
    assert "stands in" not in printed


def test_the_released_solutions_get_full_marks(release, tmp_path):
    main(["grade", str(release / "notebooks"), "--out", str(tmp_path / "grades.csv")])
    marks = pd.read_csv(tmp_path / "grades.csv")
    assert marks.points.tolist() == marks.out_of.tolist() == [0, 2, 2, 4, 4, 2, 2, 1, 1, 1]
