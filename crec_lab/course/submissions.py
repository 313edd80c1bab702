"""Finds the notebooks in what a course site exports, and whose each one is."""

import io
import json
import logging
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from crec_lab.errors import InputError
from crec_lab.lab.data.entries import UNPACKING_ERRORS, Entry, is_hidden, read_entry, zip_file
from crec_lab.lab.support.limits import require_small_file
from crec_lab.lab.support.text import decode

Place = tuple[str, ...]  # the folders, zips and file, from the top
DEEPEST = 12
UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, *UNPACKING_ERRORS)
_SUFFIXES = re.compile(r"(\.(ipynb|zip|json|txt))+$", re.IGNORECASE)

log = logging.getLogger(__name__)


class Cell(NamedTuple):
    id: str
    is_code: bool
    text: str
    turn: int | None = None  # when it last ran in the student's kernel


class Submission(NamedTuple):
    cells: list[Cell] | None  # None if the file cannot be read
    modules: dict[str, bytes]  # the .py files beside it


def find_notebooks(
    entry: Entry, place: Place = (), modules: dict[str, bytes] | None = None
) -> Iterator[tuple[Place, Submission]]:
    """Any other file gets a warning."""
    try:
        if not entry.is_dir():
            if not (content := _content(entry)).startswith(b"PK"):
                yield place, Submission(cells_of(json.loads(decode(content, entry))), modules or {})
                return
            entry = zipfile.Path(zip_file(io.BytesIO(content)))
        children = sorted((c for c in entry.iterdir() if not is_hidden(c)), key=lambda c: c.name)
        if len(place) > DEEPEST or (place and not children):
            raise InputError("there is nothing in it")
    except UNREADABLE:
        if place and ".ipynb" in place[-1].lower():
            yield place, Submission(None, {})
        elif place:
            log.warning("%s holds no notebook, so it is not marked.", "/".join(place))
        return
    modules = {}
    for child in children:
        if child.name.removesuffix(".py").isidentifier() and child.name.endswith(".py"):
            with suppress(*UNREADABLE):
                modules[child.name] = _content(child)
    for child in [child for child in children if child.name not in modules] or children:
        yield from find_notebooks(child, (*place, child.name), modules)


def _content(file: Entry) -> bytes:
    if not isinstance(file, Path):
        require_small_file(file, file.root.getinfo(file.at).file_size)
    return read_entry(file)


def cells_of(notebook: Any) -> list[Cell]:
    return [
        Cell(
            _id_of(cell),
            cell["cell_type"] == "code",
            "".join(cell["source"]).rstrip(),
            count if isinstance(count := cell.get("execution_count"), int) else None,
        )
        for cell in notebook["cells"]
    ]


def _id_of(cell: Any) -> str:
    """Colab moves a cell's id into its metadata, and other tools renew it."""
    metadata = cell.get("metadata") or {}
    return metadata.get("nbgrader", {}).get("grade_id") or cell.get("id") or metadata.get("id", "")


def _is_stock(name: str, notebook: str | None) -> bool:
    """Whether it is the lab's own name for the notebook. Its number differs between releases."""
    return bool(notebook) and name.lstrip("0123456789b") == str(notebook).lstrip("0123456789")


def students(notebooks: Mapping[Place, str | None]) -> dict[Place, str]:
    """`notebooks` says which of the lab's each file is.

    Where each student has one folder or zip, that is the name. Otherwise a/b could be a
    student's attempt or a group's student, so the name is the path, less what says nothing.
    """
    paths = {place: [_SUFFIXES.sub("", part) for part in place] for place in notebooks}

    def repeats() -> bool:
        """Whether some top folder holds one notebook twice."""
        found = [(paths[place][0], notebook) for place, notebook in notebooks.items()]
        return len(set(found)) < len(found)

    in_folders = min(map(len, paths.values())) > 1
    while in_folders and len({path[0] for path in paths.values()}) == 1 and repeats():
        paths = {place: path[1:] for place, path in paths.items()}  # a wrapper around all
        in_folders = min(map(len, paths.values())) > 1
    tops = {path[0] for path in paths.values()}
    if in_folders and len(tops) > 1 and not repeats():
        return {place: path[0] for place, path in paths.items()}
    short = {}
    for place, (top, *rest) in paths.items():
        short[place] = "/".join(
            [top, *(p for p in rest if p != top and not _is_stock(p, notebooks[place]))]
        )
    shared = Counter((short[place], notebook) for place, notebook in notebooks.items())
    return {
        place: name if shared[name, notebooks[place]] == 1 else "/".join(place)
        for place, name in short.items()
    }
