"""Finds a saved run's classes among those that are defined. It never imports a module."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from crec_lab.errors import InputError
from crec_lab.lab.method_names import METHODS
from crec_lab.lab.support.user_code import is_ours, text_of

# What trained each run of a user's code in this process. It outlives an edit of their cell.
CLASSES: dict[Path, tuple[type, ...]] = {}


class MissingClassError(InputError):
    """The model cannot be built. The run's saved answers can still be read."""


def find_class(reference: str, base: type, folder: Path, own: Mapping[str, str | None]) -> type:
    """The class that trained the run, or one with its text, or the latest of its name.

    `own` has the text of the user's classes in that run.
    """
    module, _, name = reference.partition(":")
    if reference not in own:
        return next(kind for kind, _ in METHODS.values() if kind.__name__ == name)
    named = [kind for kind in _subclasses(base) if kind.__qualname__ == name and not is_ours(kind)]
    if not named:
        raise MissingClassError(
            f"This run's model needs your class {name}. First "
            + ("define it again." if module == "__main__" else f"run: import {module}")
        )
    trained_here = CLASSES.get(folder, ())
    return max(reversed(named), key=lambda k: (k in trained_here, text_of(k) == own[reference]))


def _subclasses(base: type) -> Iterator[type]:
    for kind in base.__subclasses__():
        yield kind
        yield from _subclasses(kind)
