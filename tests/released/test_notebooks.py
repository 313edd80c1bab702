"""Students keep their copies. The fixtures hold the released solutions' code."""

import nbformat
import pandas as pd
import pytest

from crec_lab.cli import main
from crec_lab.course.handout import solutions
from tests.notebooks import assert_solved_with_snippets, code_of
from tests.released.conftest import FIXTURES

MARKS = {
    "950b083": [0, 2, 2, 4, 4, 2, 2, 1, 1, 1],
    "ce77c95": [0, 2, 2, 4, 4, 2, 2, 1, 2, 1, 1],
}
# Where a notebook's code is still today's, tests/course/test_routes.py makes the same check.
TODAY = [code_of(nbformat.read(path, 4)) for path in solutions()]
RELEASED = sorted(FIXTURES.glob("release-*/notebooks/*.ipynb"))


@pytest.mark.parametrize(
    "path",
    [path for path in RELEASED if code_of(nbformat.read(path, 4)) not in TODAY],
    ids=lambda path: f"{path.parts[-3]}-{path.stem}",
)
def test_a_released_notebook_runs(path, short_training, monkeypatch):
    monkeypatch.delenv("CREC_LAB_DATA", raising=False)
    assert_solved_with_snippets(nbformat.read(path, 4))


def test_the_released_solutions_get_full_marks(release, tmp_path):
    notebooks = FIXTURES / f"release-{release}/notebooks"
    main(["grade", str(notebooks), "--out", str(tmp_path / "grades.csv")])
    marks = pd.read_csv(tmp_path / "grades.csv")
    assert marks.points.tolist() == marks.out_of.tolist() == MARKS[release]
