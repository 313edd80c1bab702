"""Sorts a download's files by student. A student is an entry at the top of the download."""

import re
from collections import Counter, defaultdict

import yaml  # type: ignore[import-untyped]

from crec_lab.course.submissions import File
from crec_lab.errors import InputError

GRADESCOPE_LIST = "submission_metadata.yml"
# Each matches the start of an entry's name, and captures a name and an id.
MOODLE = re.compile(r"(?P<name>.*)_(?P<id>\d+)_assignsubmission_")
BLACKBOARD = re.compile(r"(?P<id>.*_(?P<name>[^_]+))_attempt_\d{4}(-\d\d){5}")
CANVAS = re.compile(r"(?P<name>.*?)_(LATE_|late_)?(?P<id>\d+)_(\d{3,}_|text\.html|link\.html)")
ANONYMOUS_CANVAS = re.compile(r"(LATE_)?(?P<name>anon_(?P<id>\w{5}))_")
_SUFFIXES = re.compile(r"(\.(ipynb|zip|pdf|html?|docx?|json|txt|py|tar|t?gz|7z|rar))+$", re.I)
_ADDED_BY_TOOLS = re.compile(r"\._|(__MACOSX|\.DS_Store|\.ipynb_checkpoints|\.git|desktop\.ini)$")

Student = tuple[str, str]  # a name, and an id that tells namesakes apart


def files_by_student(files: list[File]) -> dict[str, list[File]]:
    """Each member of a group gets the group's files."""
    files = [file for file in files if not _ADDED_BY_TOOLS.match(file.path[0])]
    if len({f.path[0] for f in files}) == 1 and (GRADESCOPE_LIST,) in (f.path[1:] for f in files):
        files = [f._replace(path=f.path[1:]) for f in files if f.path[1:]]  # the export's folder
    students = students_of({file.path[0] for file in files})
    for file in (file for file in files if file.path == (GRADESCOPE_LIST,)):
        students |= _read_gradescope_list(file) | {GRADESCOPE_LIST: []}
    namesakes = Counter(name for name, _ in {s for group in students.values() for s in group})
    handed_in = defaultdict(list)
    for file in files:
        for name, id in students[file.path[0]]:
            handed_in[f"{name} ({id})" if namesakes[name] > 1 else name].append(file)
    return dict(sorted(handed_in.items()))


def students_of(entries: set[str]) -> dict[str, list[Student]]:
    """A platform's pattern applies only if it fits every entry."""
    for pattern in (MOODLE, BLACKBOARD, ANONYMOUS_CANVAS, CANVAS):
        matches = {entry: match for entry in entries if (match := pattern.match(entry))}
        if len(matches) == len(entries):
            return {entry: [(m["name"] or m["id"], m["id"])] for entry, m in matches.items()}
    return {entry: [(_SUFFIXES.sub("", entry), "")] for entry in entries}


def _read_gradescope_list(file: File) -> dict[str, list[Student]]:
    try:
        submissions = yaml.load(file.read(), yaml.BaseLoader)  # which builds only text
        return {
            entry: [(one[":name"], one.get(":email", "")) for one in about[":submitters"]]
            for entry, about in submissions.items()
        }
    except (LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
        raise InputError(
            f"{GRADESCOPE_LIST} is not Gradescope's list of students. Export the submissions "
            "again, or remove that file to use the folders' names."
        ) from error
