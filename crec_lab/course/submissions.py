"""Finds the notebooks in what a course site exports, and whose each one is."""

import io
import json
import logging
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from crec_lab.errors import InputError
from crec_lab.lab.data.entries import UNPACKING_ERRORS, Entry, is_hidden, read_entry
from crec_lab.lab.support.limits import require_small_file
from crec_lab.lab.support.text import decode

Place = tuple[str, ...]  # the folders, zips and file, from the top
DEEPEST = 12

log = logging.getLogger(__name__)


class Cell(NamedTuple):
    id: str
    is_code: bool
    text: str
    turn: int | None = None  # when it last ran in the student's kernel


def find_notebooks(entry: Entry, place: Place = ()) -> Iterator[tuple[Place, list[Cell] | None]]:
    """Each notebook's cells, or None if it cannot be read. Any other file gets a warning."""
    try:
        if not entry.is_dir():
            if not isinstance(entry, Path):
                require_small_file(entry, entry.root.getinfo(entry.at).file_size)
            content = read_entry(entry)
            if not content.startswith(b"PK"):
                yield place, cells_of(json.loads(decode(content, entry)))
                return
            entry = zipfile.Path(zipfile.ZipFile(io.BytesIO(content)))
        children = sorted((c for c in entry.iterdir() if not is_hidden(c)), key=lambda c: c.name)
        if len(place) > DEEPEST or (place and not children):
            raise InputError("there is nothing in it")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, *UNPACKING_ERRORS):
        if place and ".ipynb" in place[-1].lower():
            yield place, None
        elif place:
            log.warning("%s holds no notebook, so it is not marked.", "/".join(place))
        return
    for child in children:
        yield from find_notebooks(child, (*place, child.name))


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


def students(notebooks: Mapping[Place, str | None], alone: bool = True) -> dict[Place, str]:
    """A student is named by the first folder, zip or file that is no wrapper around several."""
    by_top: dict[str, dict[Place, str | None]] = defaultdict(dict)
    for (top, *rest), notebook in notebooks.items():
        by_top[top][tuple(rest)] = notebook
    names: dict[Place, str] = {}
    for top, inside in by_top.items():
        if () not in inside and _is_wrapper(inside, alone and len(by_top) == 1):
            found = students(inside, alone and len(by_top) == 1)
        else:
            is_file = () in inside or top.lower().endswith(".zip")
            found = dict.fromkeys(inside, Path(top).stem.removesuffix(".ipynb") if is_file else top)
        names |= {(top, *rest): name for rest, name in found.items()}
    return names


def _is_wrapper(inside: Mapping[Place, str | None], alone: bool) -> bool:
    """The same notebook in two of its folders; or, if it holds everything, in two of its files."""
    owners = defaultdict(set)
    for place, notebook in inside.items():
        if len(place) > 1 or alone:
            owners[notebook].add(place[0])
    only_folders = alone and all(len(place) > 1 for place in inside)
    return only_folders or any(len(found) > 1 for found in owners.values())
