"""The ways through the course that the notebooks, the README and the instructor's page offer."""

import re
import shlex
from pathlib import Path

import nbformat
import pytest

from crec_lab.cli.arguments import make_parser
from crec_lab.course.handout import handout_of, solutions
from tests.notebooks import assert_solved_with_snippets, execute, snippets

ROOT = Path(__file__).parents[2]
OPENINGS = {path: nbformat.read(path, 4).cells[0].source for path in solutions()}
MEETINGS = {
    path: tuple(map(int, found.groups()))
    for path, text in OPENINGS.items()
    if (found := re.search(r"\*\*Meeting (\d), (\d+) minutes", text))
}


def on_the_short_route(path):
    notebook, cells, is_skipped = handout_of(path), [], False
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and (headings := re.findall("^## .*", cell.source, re.M)):
            is_skipped = "★" in headings[-1]
        cells += [cell] * (not is_skipped)
    notebook.cells = cells
    return notebook


def test_two_meetings_of_100_minutes_cover_the_splits_methods_and_explorers():
    for meeting in (1, 2):
        assert 60 < sum(minutes for at, minutes in MEETINGS.values() if at == meeting) <= 90
    cells = [cell for path in MEETINGS for cell in on_the_short_route(path).cells]
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    methods = [f'"{name}"' for name in ("finetune", "mas", "ewc", "gdumb", "dmm")]
    explorers = [f"explore_{name}(" for name in ("forgetting", "grounding", "buffer")]
    assert all(name in code for name in ("split_by_task", *methods, *explorers))


@pytest.mark.parametrize("path", [p for p in MEETINGS if "★" in OPENINGS[p]], ids=lambda p: p.stem)
def test_a_handout_runs_without_its_starred_sections(path, short_training):
    assert "★" in "".join(cell.source for cell in handout_of(path).cells[1:])
    code = [cell for cell in execute(on_the_short_route(path)).cells if cell.cell_type == "code"]
    assert code[-1].execution_count == len(code)


@pytest.mark.parametrize("path", solutions(), ids=lambda path: path.stem)
def test_every_snippet_in_go_further_runs_when_pasted(path, short_training):
    assert_solved_with_snippets(nbformat.read(path, 4))
    assert snippets(nbformat.read(path, 4))


def test_every_command_in_the_manual_is_one_that_the_lab_takes():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    lines = [line for page in pages for line in page.read_text(encoding="utf-8").splitlines()]
    commands = [line.split("&&")[0] for line in lines if line.startswith("crec-lab ")]
    assert len(commands) > 15
    for command in commands:
        make_parser().parse_args(shlex.split(command.rstrip("\\"), comments=True)[1:])
