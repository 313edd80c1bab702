"""Students keep their copies. The fixture holds the released solutions' code cells."""

import nbformat
import pandas as pd
import pytest

from crec_lab.cli import main
from tests.notebooks import execute, printed


@pytest.mark.xdist_group("course")  # today's notebooks have trained most of their runs
@pytest.mark.parametrize("number", range(1, 11))
def test_a_released_notebook_runs(release, number, monkeypatch):
    monkeypatch.delenv("CREC_LAB_DATA", raising=False)
    [path] = release.glob(f"notebooks/{number:02}_*.ipynb")
    notebook = execute(nbformat.read(path, 4))
    assert printed(notebook).count("✓") == sum("course.check(" in c.source for c in notebook.cells)
    assert "stands in" not in printed(notebook)


def test_the_released_solutions_get_full_marks(release, tmp_path):
    main(["grade", str(release / "notebooks"), "--out", str(tmp_path / "grades.csv")])
    marks = pd.read_csv(tmp_path / "grades.csv")
    assert marks.points.tolist() == marks.out_of.tolist() == [0, 2, 2, 4, 4, 2, 2, 1, 1, 1]
