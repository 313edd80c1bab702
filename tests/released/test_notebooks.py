"""Students keep their copies. The fixtures hold the released solutions' code."""

import nbformat
import pandas as pd
import pytest

from crec_lab.cli import main
from tests.notebooks import execute, printed
from tests.released.conftest import FIXTURES

MARKS = {
    "950b083": [0, 2, 2, 4, 4, 2, 2, 1, 1, 1],
    "ce77c95": [0, 2, 2, 4, 4, 2, 2, 1, 2, 1, 1],
}


@pytest.mark.xdist_group("course")  # today's notebooks have trained most of their runs
@pytest.mark.parametrize(
    "path",
    sorted(FIXTURES.glob("release-*/notebooks/*.ipynb")),
    ids=lambda path: f"{path.parts[-3]}-{path.stem}",
)
def test_a_released_notebook_runs(path, monkeypatch):
    monkeypatch.delenv("CREC_LAB_DATA", raising=False)
    notebook = execute(nbformat.read(path, 4))
    assert printed(notebook).count("✓") == sum("course.check(" in c.source for c in notebook.cells)
    assert "stands in" not in printed(notebook)


def test_the_released_solutions_get_full_marks(release, tmp_path):
    notebooks = FIXTURES / f"release-{release}/notebooks"
    main(["grade", str(notebooks), "--out", str(tmp_path / "grades.csv")])
    marks = pd.read_csv(tmp_path / "grades.csv")
    assert marks.points.tolist() == marks.out_of.tolist() == MARKS[release]
