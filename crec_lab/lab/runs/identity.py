"""What a run's numbers depend on besides its data, settings and seed: the code."""

import inspect
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, get_origin

from crec_lab import __version__
from crec_lab.lab.support.digests import digest, source_digest
from crec_lab.lab.support.fingerprints import (
    Fingerprint,
    counts_as_member,
    fingerprint,
    is_installed_code,
)
from crec_lab.lab.support.places import PACKAGE
from crec_lab.methods.method import Method
from crec_lab.models.backbone import Backbone

ONLY_READ_RESULTS = (
    "lab/analysis/",
    "lab/training.py",
    "lab/views/",
    "lab/experiments/",
    "course/",
    "cli/",
)
# Where a patch counts: all but the lab, whose data has a digest of its own; and these of the lab.
TRAIN_OR_MEASURE = (
    "lab/backbones",
    *(f"lab/runs/{name}" for name in ("job", "recorder", "measures", "stream_recorder")),
)
_CODE = FunctionType | BuiltinFunctionType | type | ModuleType


def _training_files() -> list[str]:
    files = (file.relative_to(PACKAGE).as_posix() for file in PACKAGE.rglob("*.py"))
    return sorted(file for file in files if not file.startswith(ONLY_READ_RESULTS))


def _hash_training_code() -> str:
    return source_digest(PACKAGE / file for file in _training_files())


_AT_IMPORT = _hash_training_code()


def library_fingerprint() -> str:
    """After an edit, a kernel runs the old code or the new, so its runs match neither's."""
    now = _hash_training_code()
    return now if now == _AT_IMPORT else digest(_AT_IMPORT, now)


def code_version(library: str = "") -> str:
    """The release, and the start of the training code's digest: by default, as it is now."""
    return f"{__version__}+{(library or library_fingerprint())[:12]}"


def own_fingerprint(method: Method, backbone: type[Backbone], optimizer: Any) -> Fingerprint:
    """The user's code, even if it is installed, and whatever they patched into the library."""
    everything = method, backbone, optimizer, [*_live_members()]
    return fingerprint(everything, _packages_of(type(method)) | _packages_of(backbone))


def class_fingerprint(kind: type) -> Fingerprint:
    return fingerprint(kind, _packages_of(kind))


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("crec_lab.")


def is_patched() -> bool:
    return any(callable(value) for _, value in _live_members())


def _packages_of(kind: type) -> set[str]:
    bases = [base for base in kind.__mro__ if issubclass(base, Method | Backbone)]
    return {base.__module__.partition(".")[0] for base in bases} - {"crec_lab"}


@cache
def _training_modules() -> list[ModuleType]:
    names = [file.removesuffix(".py") for file in _training_files() if "__" not in file]
    names = [name for name in names if name in TRAIN_OR_MEASURE or not name.startswith("lab/")]
    return [import_module(f"crec_lab.{name.replace('/', '.')}") for name in names]


def _live_members() -> Iterator[tuple[str, Any]]:
    """What each name stands for now: installed code by its name, and all else as itself."""
    for module in _training_modules():
        classes = inspect.getmembers(module, inspect.isclass)
        for owner in [module, *(c for _, c in classes if c.__module__ == module.__name__)]:
            for name, value in sorted(vars(owner).items()):
                value = _function_behind(value)
                if not counts_as_member(name, value):
                    continue
                if isinstance(value, _CODE | int | float | str | tuple) or _is_other_code(value):
                    yield name, _by_name_if_installed(value)


def _by_name_if_installed(value: Any) -> Any:
    """Without its version, so that a prepared run serves a student who has another torch."""
    if type(value) is tuple:
        return tuple(map(_by_name_if_installed, value))
    return value.__name__ if isinstance(value, _CODE) and is_installed_code(value) else value


def _function_behind(value: Any) -> Any:
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
    if isinstance(value, property):
        return value.fget
    return value.func if isinstance(value, cached_property) else value


def _is_other_code(value: Any) -> bool:
    """A partial or a mock, but no alias of a type."""
    return callable(value) and not get_origin(value) and type(value).__module__ != "typing"
