"""The ways through the course that the notebooks, the README and the instructor's page offer."""

import re
import shlex
from pathlib import Path

import nbformat
import pytest

from crec_lab.cli.arguments import make_parser
from crec_lab.course.handout import handout_of, solutions
from tests.notebooks import execute, printed, snippets

ROOT = Path(__file__).parents[2]
OPENINGS = {path: nbformat.read(path, 4).cells[0].source for path in solutions()}
MEETINGS = {
    path: tuple(map(int, found.groups()))
    for path, text in OPENINGS.items()
    if (found := re.search(r"\*\*Meeting (\d), (\d+) minutes", text))
}


def on_the_short_route(path):
    """A heading with a ★ covers the cells up to the next heading of its level or higher."""
    notebook, cells, starred = handout_of(path), [], 0
    for cell in [cell for cell in notebook.cells if cell.id != "handing-in"]:
        prose = re.sub("```.*?```", "", cell.source, flags=re.S) * (cell.cell_type == "markdown")
        for heading in re.finditer("^(#+) (★?)", prose, re.M):
            if not starred or len(heading[1]) <= starred:
                assert not (starred or heading[2]) or heading.start() == 0, "it must begin a cell"
                starred = len(heading[1]) if heading[2] else 0
        cells += [cell] * (not starred)
    notebook.cells = cells
    return notebook


def minutes_for(notebook):
    """At 130 words a minute, with five for an exercise and one for any other cell of code."""
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    prose = [cell.source for cell in notebook.cells[:-1] if cell.cell_type == "markdown"]
    prose = [
        re.sub("<summary>The full argument.*?</details>", "", text, flags=re.S) for text in prose
    ]
    words = len(" ".join(text.partition("**Go further**")[0] for text in prose).split())
    return words / 130 + len(code) + 3 * sum("course.check(" in text for text in code)


def test_two_meetings_of_100_minutes_cover_the_loop_the_methods_and_the_explorers():
    for meeting in (1, 2, 3, 4):
        assert 60 < sum(minutes for at, minutes in MEETINGS.values() if at == meeting) <= 100
    for path, (_, minutes) in MEETINGS.items():
        assert minutes_for(on_the_short_route(path)) <= minutes, path.name
    short = [on_the_short_route(path) for path, (meeting, _) in MEETINGS.items() if meeting < 3]
    code = "\n".join(
        c.source for notebook in short for c in notebook.cells if c.cell_type == "code"
    )
    methods = [f'"{name}"' for name in ("finetune", "mas", "ewc", "gdumb", "dmm")]
    explorers = [f"explore_{name}(" for name in ("tasks", "forgetting", "grounding", "buffer")]
    written = ("train_task", "transplant", "module_weights", "fisher", "penalty")
    written += ("example_gradients", "train_with_replay")
    exercises = [f"check({name})" for name in written]
    assert all(name in code for name in (*exercises, *methods, *explorers))


@pytest.mark.parametrize("path", solutions(), ids=lambda path: path.stem)
def test_an_unsolved_handout_runs_with_its_stars_last_and_then_its_snippets(path, short_training):
    """The short route goes first, so it cannot depend on a starred cell."""
    notebook, handout = on_the_short_route(path), handout_of(path)
    starred = [cell for cell in handout.cells if cell not in notebook.cells]
    pasted = [*map(nbformat.v4.new_code_cell, snippets(handout))]
    assert any(cell.cell_type == "code" for cell in starred) == ("★" in OPENINGS[path])
    notebook.cells += starred + pasted
    for cell in notebook.cells:
        cell.source = re.sub(r"epoch in range\(\d+\)", "epoch in range(2)", cell.source)
    exercises = sum("course.check(" in cell.source for cell in handout.cells)
    assert printed(execute(notebook)).count("is not attempted yet") == exercises
    assert pasted and all(cell.outputs for cell in pasted)
    assert not re.search(r"\byours\b", str([cell.get("outputs") for cell in notebook.cells]))


@pytest.mark.parametrize("path", solutions(), ids=lambda path: path.stem)
def test_a_notebook_ends_with_three_questions_and_readings(path):
    cells = nbformat.read(path, 4).cells
    questions, readings = cells[-1].source.split("## Readings")
    assert questions.count("<details><summary>Answer") == 3 and readings.count("\n- ") >= 2
    assert ("★" in OPENINGS[path]) == any("# ★" in cell.source for cell in cells)


def test_every_command_in_the_manual_is_one_that_the_lab_takes():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    lines = [line for page in pages for line in page.read_text(encoding="utf-8").splitlines()]
    commands = [line.split("&&")[0] for line in lines if line.startswith("crec-lab ")]
    assert len(commands) > 15
    for command in commands:
        make_parser().parse_args(shlex.split(command.rstrip("\\"), comments=True)[1:])
