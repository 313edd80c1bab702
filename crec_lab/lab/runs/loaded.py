"""What a saved run needs from this Python process: opening one never imports anything."""

import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError
from crec_lab.lab.runs.identity import class_digest

T = TypeVar("T")

log = logging.getLogger(__name__)

# Keeps a run's classes alive after their cell is edited and run again.
CLASSES: dict[Path, tuple[type, ...]] = {}
BENCHMARKS: WeakValueDictionary[str, Benchmark] = WeakValueDictionary()  # by their content


def remember(folder: Path, classes: tuple[type, ...], content: str, benchmark: Benchmark) -> None:
    CLASSES[folder], BENCHMARKS[content] = classes, benchmark


def find_class(reference: str, base: type[T], folder: Path, digests: list[str]) -> type[T]:
    """The class of that name whose code trained the run; failing that, the latest."""
    module, _, name = reference.partition(":")
    named = [kind for kind in _subclasses(base) if kind.__qualname__ == name]
    is_ours = module.startswith("crec_lab.")  # a user's class may have the name of one of ours
    named = [kind for kind in named if kind.__module__.startswith("crec_lab.") == is_ours]
    if not named:
        raise InputError(
            f"This run's model needs your class {name}. First "
            + ("define it again." if module == "__main__" else f"run: import {module}")
        )
    for kind in reversed(named):
        if is_ours or class_digest(kind) in digests:
            return kind
    _warn_of_edit(name, folder)
    return next((kind for kind in named if kind in CLASSES.get(folder, ())), named[-1])


@cache
def _warn_of_edit(name: str, folder: Path) -> None:
    log.warning(
        "%s, or something that it reads, has changed since it trained the run %s. The model "
        "runs the code as it is now, so it may answer differently.",
        *(name, folder.name),
    )


def _subclasses(base: type[T]) -> Iterator[type[T]]:
    for kind in base.__subclasses__():
        yield kind
        yield from _subclasses(kind)
