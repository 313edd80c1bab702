"""The library's own training code: its digest, and whether a user has patched it."""

import inspect
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, get_origin

from crec_lab.lab.support.digests import digest, source_digest
from crec_lab.lab.support.places import PACKAGE
from crec_lab.lab.support.user_code import is_installed

# The rest of the lab reads data, which has a digest of its own, or reads results.
TRAINING_IN_THE_LAB = (
    *("lab/backbones.py", "lab/word_vectors.py", "lab/runs/job.py", "lab/runs/method_spec.py"),
    *("lab/runs/recorder.py", "lab/runs/stream_recorder.py", "lab/runs/measures.py"),
    *("lab/runs/state.py", "lab/runs/resume.py"),
)


class Library(NamedTuple):
    digest: str  # of the training code's files, and of its constants as they are in memory
    is_patched: bool  # a user's function stands in for one of the library's


def library_now() -> Library:
    """After an edit, a kernel runs the old code or the new, so its digest is neither's."""
    members = [(name, _described(value)) for name, value in _members()]
    files = _AT_IMPORT, source_digest(_training_files())
    return Library(digest(files, members), any(text is None for _, text in members))


def _training_files() -> list[Path]:
    names = sorted(file.relative_to(PACKAGE).as_posix() for file in PACKAGE.rglob("[!_]*.py"))
    library = [name for name in names if not name.startswith(("lab/", "course/", "cli/"))]
    return [PACKAGE / name for name in (*library, *TRAINING_IN_THE_LAB)]


_AT_IMPORT = source_digest(_training_files())


@cache
def _training_modules() -> list[ModuleType]:
    paths = (file.relative_to(PACKAGE.parent).with_suffix("") for file in _training_files())
    return [import_module(".".join(path.parts)) for path in paths]


def _members() -> Iterator[tuple[str, Any]]:
    """The functions and constants of those modules and of their classes."""
    for module in _training_modules():
        classes = inspect.getmembers(module, inspect.isclass)
        for owner in [module, *(c for _, c in classes if c.__module__ == module.__name__)]:
            for name, value in sorted(vars(owner).items()):
                if not name.startswith("__") or name in ("__init__", "__post_init__", "__call__"):
                    yield name, value


def _described(value: Any) -> str | None:
    """A constant by its value, installed code by its name, and a user's code as None."""
    if isinstance(value, int | float | str):
        return repr(value)
    if isinstance(value, tuple):
        return repr([*map(_described, value)])
    if isinstance(value, staticmethod | classmethod):
        return _described(value.__func__)
    if isinstance(value, property | cached_property):
        return _described(value.fget if isinstance(value, property) else value.func)
    if inspect.isfunction(value):  # by its globals, since a wrapper borrows another's __module__
        layers = value, inspect.unwrap(value)
        homes = (getattr(layer, "__globals__", {}).get("__name__") for layer in layers)
        return value.__name__ if all(map(is_installed, homes)) else None
    if inspect.isclass(value) or inspect.isroutine(value):
        return "" if is_installed(getattr(value, "__module__", None)) else None
    is_type_alias = get_origin(value) or type(value).__module__ == "typing"
    return None if callable(value) and not is_type_alias else ""
