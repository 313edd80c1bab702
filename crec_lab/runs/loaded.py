"""What a saved run needs from this Python process: opening one never imports anything."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from crec_lab._support.errors import InputError
from crec_lab._support.user_code import reference_to
from crec_lab.benchmark import Benchmark

T = TypeVar("T")

# A cell may be edited and run again, so a name alone can mean a later class.
CLASSES: dict[Path, tuple[type, ...]] = {}
BENCHMARKS: WeakValueDictionary[str, Benchmark] = WeakValueDictionary()  # by their content


def remember(folder: Path, classes: tuple[type, ...], content: str, benchmark: Benchmark) -> None:
    CLASSES[folder], BENCHMARKS[content] = classes, benchmark


def find_class(reference: str, base: type[T], folder: Path) -> type[T]:
    for kind in CLASSES.get(folder, ()):
        if issubclass(kind, base):
            return kind
    module, _, name = reference.partition(":")
    named = [kind for kind in _subclasses(base) if kind.__qualname__ == name]
    if not named:
        raise InputError(
            f"This run's model needs your class {name}. First "
            + ("define it again." if module == "__main__" else f"run: import {module}")
        )
    return ([kind for kind in named if reference_to(kind) == reference] or named)[-1]


def _subclasses(base: type[T]) -> Iterator[type[T]]:
    for kind in base.__subclasses__():
        yield kind
        yield from _subclasses(kind)
