"""The students' copies of the notebooks, cut from the solutions at nbgrader's markers."""

import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from crec_lab.lab.support.files import using, write_whole
from crec_lab.lab.support.places import bundled

SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION$.*?### END SOLUTION$", re.MULTILINE | re.DOTALL)
HIDDEN_TESTS = re.compile(r"\n? *### BEGIN HIDDEN TESTS$.*?### END HIDDEN TESTS$", SOLUTION.flags)
STUBS = {"code": r"\1# YOUR CODE HERE\n\1raise NotImplementedError", "markdown": "YOUR ANSWER HERE"}
GLOSSARY = "glossary.md"
HANDING_IN = """## Before you hand this in

Your mark is what the checks printed. The code in square brackets after each result is a fingerprint
of your answer, which shows whether the answer was changed later.

So run each `course.check` cell again after your last change, and then **save the notebook**. Do not
clear the outputs. Hand in the `.ipynb` file itself, not a PDF or an HTML copy."""


def solutions() -> list[Path]:
    return sorted(bundled("notebooks").glob("[0-9][0-9]*_*.ipynb"))


def handout_of(solution: Path) -> NotebookNode:
    notebook = nbformat.read(solution, as_version=4)
    for cell in notebook.cells:
        cell.source = SOLUTION.sub(STUBS[cell.cell_type], HIDDEN_TESTS.sub("", cell.source))
        cell.source = cell.source.replace(f"(../docs/{GLOSSARY})", f"({GLOSSARY})")
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    if any("course.check(" in cell.source for cell in notebook.cells):
        notebook.cells.append(nbformat.v4.new_markdown_cell(HANDING_IN, id="handing-in"))
    return notebook


def write_handouts(folder: Path) -> tuple[list[Path], list[Path]]:
    """Writes them and the glossary. Returns the new notebooks, and those that were there."""
    with using(folder):
        folder.mkdir(parents=True, exist_ok=True)
    if not (folder / GLOSSARY).exists():
        write_whole(folder / GLOSSARY, (bundled("docs") / GLOSSARY).read_bytes())
    copies = {folder / solution.name: solution for solution in solutions()}
    kept = [copy for copy in copies if copy.exists()]
    written = [copy for copy in copies if copy not in kept]
    for copy in written:
        write_whole(copy, nbformat.writes(handout_of(copies[copy])).encode())
    return written, kept
