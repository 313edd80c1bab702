"""Executes notebooks. `python -m tests.notebooks [FILE ...]` refreshes the solutions' outputs."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

from crec_lab.course.handout import solutions

WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(notebook):
    """In an empty folder, where no real data is found. Only what GitHub can show is kept."""
    with TemporaryDirectory() as folder:
        options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
        NotebookClient(notebook, timeout=900, **options).execute(cwd=folder)
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not is_progress(output)]
            for output in cell.outputs:
                (data := output.get("data", {})).pop(WIDGET, None)
                if "image/png" in data:
                    data.pop("text/html", None)  # the same picture again
    return notebook


def is_progress(output):
    return output.output_type == "display_data" and WIDGET in output.data


def printed(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "".join(output.get("text", "") for output in outputs)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or solutions()):
        nbformat.write(execute(nbformat.read(path, as_version=4)), path)
