"""Finds a saved run's classes among those that are defined. It never imports a module."""

from collections.abc import Iterator
from pathlib import Path
from weakref import WeakValueDictionary

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError
from crec_lab.lab.method_names import METHODS
from crec_lab.lab.runs.identity import class_fingerprint, is_ours

# Keeps a run's classes alive after their cell is edited and run again.
CLASSES: dict[Path, tuple[type, ...]] = {}
BENCHMARKS: WeakValueDictionary[str, Benchmark] = WeakValueDictionary()  # by their content


def remember(folder: Path, classes: tuple[type, ...], content: str, benchmark: Benchmark) -> None:
    CLASSES[folder], BENCHMARKS[content] = classes, benchmark


def find_class(reference: str, base: type, folder: Path, digests: list[str]) -> type:
    """The class of that name whose code trained the run; failing that, the latest."""
    module, _, name = reference.partition(":")
    for kind, _ in METHODS.values():
        if module.startswith("crec_lab.") and kind.__qualname__ == name:
            return kind
    named = [kind for kind in _subclasses(base) if kind.__qualname__ == name and not is_ours(kind)]
    if not named:
        raise InputError(
            f"This run's model needs your class {name}. First "
            + ("define it again." if module == "__main__" else f"run: import {module}")
        )
    for kind in reversed(named):
        if class_fingerprint(kind).digest in digests:
            return kind
    return next((kind for kind in named if kind in CLASSES.get(folder, ())), named[-1])


def _subclasses(base: type) -> Iterator[type]:
    for kind in base.__subclasses__():
        yield kind
        yield from _subclasses(kind)
