"""Reads all that a class handed in: folders, zips, notebooks and other files."""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from crec_lab.lab.datasets.archives import UNPACKING_ERRORS, Entry, is_hidden, read_entry, zip_file
from crec_lab.lab.support.limits import require_small_file
from crec_lab.lab.support.text import decode

Place = tuple[str, ...]  # the folders, zips and file, from the top
DEEPEST = 12
UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, *UNPACKING_ERRORS)


class Cell(NamedTuple):
    id: str
    is_code: bool
    text: str
    execution_count: int = 0  # 0 if it has not run
    output: str = ""  # what it printed
    error: str = ""  # the name of the exception that it raised


def find_files(entry: Entry, place: Place = ()) -> Iterator[tuple[Place, Entry]]:
    """Each file in or below a folder or zip. An empty folder or a broken zip counts as a file."""
    children = []
    try:
        if entry.is_file() and (not place or entry.name.lower().endswith(".zip")):
            entry = zipfile.Path(zip_file(io.BytesIO(_content(entry))))
        children = sorted((c for c in entry.iterdir() if not is_hidden(c)), key=lambda c: c.name)
    except UNREADABLE:
        pass
    if not children or len(place) > DEEPEST:
        yield place, entry
        return
    for child in children:
        yield from find_files(child, (*place, child.name))


def read_notebook(file: Entry) -> list[Cell] | None:
    """The cells of a notebook under any file name, or None if the file is something else."""
    try:
        return cells_of(json.loads(read_text(file)))
    except (*UNREADABLE, OverflowError, RecursionError):
        return None


def read_text(file: Entry) -> str:
    return decode(_content(file), file)


def cells_of(notebook: Any) -> list[Cell]:
    return [_cell(cell) for cell in notebook["cells"]]


def _cell(cell: Any) -> Cell:
    # Colab moves a cell's id into its metadata, and other tools renew it.
    metadata, outputs = cell.get("metadata") or {}, cell.get("outputs") or []
    return Cell(
        metadata.get("nbgrader", {}).get("grade_id") or cell.get("id") or metadata.get("id", ""),
        cell["cell_type"] == "code",
        "".join(cell["source"]).rstrip(),
        int(cell.get("execution_count") or 0),
        "".join("".join(output.get("text", "")) for output in outputs),
        "".join(output.get("ename", "") for output in outputs),
    )


def _content(file: Entry) -> bytes:
    if not isinstance(file, Path):
        require_small_file(file, file.root.getinfo(file.at).file_size)
    return read_entry(file)
