"""Tells whose each submitted file is, from the names that course platforms give to files."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import yaml  # type: ignore[import-untyped]

from crec_lab.course.submissions import UNREADABLE, Place, read_text
from crec_lab.errors import InputError
from crec_lab.lab.datasets.archives import Entry

GRADESCOPE_LIST = "submission_metadata.yml"
# Each matches the start of a file's or folder's name, and captures a name and an id.
MOODLE = re.compile(r"(.*)_(\d+)_assignsubmission_")
CANVAS = re.compile(r"(.*?)_(?:LATE_|late_)?(\d+)_(?:\d{3,}_|text\.html|link\.html)(?=.*\.|$)")
_SUFFIXES = re.compile(r"(\.ipynb|\.tar)?\.(ipynb|html?|docx?|json|[a-z7]{2,3})$", re.IGNORECASE)


class Student(NamedTuple):
    name: str
    id: str


def read_gradescope_list(place: Place, file: Entry) -> dict[Place, list[Student]]:
    """The students of each submission that Gradescope's list names."""
    try:
        submissions = yaml.load(read_text(file), yaml.BaseLoader)  # which builds only text
        return {
            (*place[:-1], name): [
                Student(one[":name"], one.get(":email", "")) for one in about[":submitters"]
            ]
            for name, about in submissions.items()
        }
    except (*UNREADABLE, yaml.YAMLError) as error:
        raise InputError(
            f"{'/'.join(place)} is not Gradescope's list of students. Export the submissions "
            "again, or remove that file to use the folders' names."
        ) from error


def name_students(
    notebooks: Mapping[Place, str | None], listed: Mapping[Place, list[Student]]
) -> dict[Place, list[str]]:
    """The students who handed in each file: one, or the members of a group.

    Args:
        notebooks: for each file, which of the lab's notebooks it is, or None.
        listed: the result of `read_gradescope_list`.
    """
    found = {place: _on_a_platform(place, listed) for place in notebooks}
    ids: dict[tuple[Place, str], set[str]] = {}
    for download, students in found.values():
        for name, id in students:
            ids.setdefault((download, name), set()).add(id)
    names = {
        place: [f"{name} ({id})" if len(ids[download, name]) > 1 else name for name, id in students]
        for place, (download, students) in found.items()
    }
    by_path = _by_path({place: notebooks[place] for place in names if not names[place]})
    return {place: names[place] or [by_path[place]] for place in names}


def _on_a_platform(
    place: Place, listed: Mapping[Place, list[Student]]
) -> tuple[Place, list[Student]]:
    """The platform's download that holds the file, and the students that the platform names."""
    for depth, part in enumerate(place):
        if students := listed.get(place[: depth + 1]):
            return place[:depth], students
        if match := MOODLE.match(part) or CANVAS.match(part):
            return place[:depth], [Student(match[1] or match[2], match[2])]
    return (), []


def _by_path(notebooks: Mapping[Place, str | None]) -> dict[Place, str]:
    """A student's name is that of the top folder, zip or file.

    A folder that holds one notebook twice may hold two students, so there the name is the path.
    """
    paths = {
        place: [*(part.removesuffix(".zip") for part in place[:-1]), _SUFFIXES.sub("", place[-1])]
        for place in notebooks
    }
    while True:
        held = [(paths[place][0], notebook) for place, notebook in notebooks.items() if notebook]
        repeating = {top for top, notebook in held if held.count((top, notebook)) > 1}
        is_wrapper = len({path[0] for path in paths.values()}) == 1
        if not (is_wrapper and repeating and min(map(len, paths.values())) > 1):
            break
        paths = {place: path[1:] for place, path in paths.items()}
    names = {}
    for place, (top, *rest) in paths.items():
        own_words = [part for part in rest if part not in (top, notebooks[place])]
        names[place] = "/".join([top, *own_words]) if is_wrapper or top in repeating else top
    return names
