"""Executes notebooks. `python -m tests.notebooks [FILE ...]` refreshes the solutions' outputs."""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

from crec_lab.course.handout import solutions

WIDGET = "application/vnd.jupyter.widget-view+json"


def solution(name):
    return next(path for path in solutions() if path.stem.endswith(name))


def execute(notebook):
    """In an empty folder, where no real data is found. Only what GitHub can show is kept."""
    with TemporaryDirectory() as folder:
        (work := Path(folder, "work")).mkdir()  # notebooks also look for ../data
        options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
        NotebookClient(notebook, timeout=900, **options).execute(cwd=work)
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not is_widget(output)]
            for output in cell.outputs:
                if "image/png" in (data := output.get("data", {})):
                    data.pop("text/html", None)  # the same picture again
    return notebook


def is_widget(output):
    data = output.get("data", {})
    return WIDGET in data or data == {"text/plain": ""}


def printed(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "".join(output.get("text", "") for output in outputs)


def snippets(notebook):
    further = "".join(cell.source.partition("**Go further**")[2] for cell in notebook.cells)
    blocks = re.findall(r"```python\n(.*?)```", further, re.S)
    inline = re.findall("`(.*?)`", re.sub("```.*?```", "", further, flags=re.S), re.S)
    return [span for span in inline if re.search(r"[(\[=]", span)] + blocks


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or solutions()):
        nbformat.write(execute(nbformat.read(path, as_version=4)), path)
