"""Finds the class or function that a user names as file.py:Name or module:Name."""

import importlib
import sys
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from crec_lab.errors import InputError
from crec_lab.lab.support.places import user_path

_LOADED: dict[Path, bytes] = {}


def is_reference(value: object) -> bool:
    return isinstance(value, str) and ":" in value


def reference_to(code: Any) -> str:
    code = getattr(code, "func", code)  # of a partial
    return f"{code.__module__}:{getattr(code, '__qualname__', type(code).__name__)}"


def absolute_reference(reference: str, *folders: Path) -> str:
    """Names the file in the first folder that has it, so that another process finds it too."""
    where, _, name = reference.rpartition(":")
    for folder in folders:
        file = folder / user_path(where if where.endswith(".py") else f"{where}.py")
        if file.is_file():
            return f"{file.resolve()}:{name}"
    return reference


def resolve(reference: str) -> Any:
    where, _, name = reference.rpartition(":")
    try:
        module = _import_file(Path(where)) if where.endswith(".py") else _import(where, Path.cwd())
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot import {where}: {type(error).__name__}: {error}") from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError as error:
        own = [k for k, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
        raise InputError(
            f"{where} has no {name!r}. It defines: {', '.join(own) or 'nothing'}."
        ) from error


def _import(module: str, folder: Path) -> ModuleType:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that a user's random.py hides no library
    importlib.invalidate_caches()
    return importlib.import_module(module)


def _import_file(file: Path) -> ModuleType:
    file = user_path(file).resolve()
    if not file.is_file():
        raise InputError(f"There is no file {file}. Give its path from the current folder.")
    module = _import(file.stem, file.parent)
    if Path(module.__file__ or "").resolve() != file:
        raise InputError(f"Python already has a module {file.stem!r}. Rename the file {file}.")
    content = file.read_bytes()
    if _LOADED.setdefault(file, content) != content:
        Path(module.__cached__).unlink(missing_ok=True)  # it misses an edit within a second
        module, _LOADED[file] = importlib.reload(module), content
    return module
