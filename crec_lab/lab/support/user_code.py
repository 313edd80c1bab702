"""A user's code: how it is told from the libraries', found by name, and sent to a worker."""

import importlib.util
import inspect
import site
import sys
import sysconfig
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
import torch

from crec_lab.errors import InputError, describe
from crec_lab.lab.support.places import PACKAGE, user_path

INSTALLED = [
    PACKAGE,
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
    *map(Path, [site.getusersitepackages(), *site.getsitepackages()]),
    *(Path(str(library.__file__)).parent for library in (torch, np)),  # wherever they were put
]
_IMPORTED: dict[tuple[str, Path], tuple[ModuleType, dict[Path, str]]] = {}  # with their files' text


def is_ours(code: Any) -> bool:
    return code.__module__.startswith("crec_lab.")


def is_installed(module: str | None) -> bool:
    if (module or "builtins").partition(".")[0] in sys.stdlib_module_names:
        return True
    file = module != "__main__" and getattr(sys.modules.get(str(module)), "__file__", None)
    return isinstance(file, str) and any(map(Path(file).is_relative_to, INSTALLED))


def text_of(code: Any) -> str | None:
    """The source text of a class or a function, or None if Python does not have it."""
    if isinstance(code, partial):
        text = text_of(code.func)
        return text and f"{text}\n# with the arguments {code.args} and {code.keywords}"
    if isinstance(code, type) and "source_text" in vars(code):
        return vars(code)["source_text"]
    with suppress(OSError, TypeError):
        return inspect.getsource(code)
    return None


def pickled_whole(code: object) -> bytes:
    """With the user's modules as they are in memory. A worker would import them from disk."""
    modules = _own_modules().values()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(code)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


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


def resolve(reference: str) -> tuple[Any, dict[str, str]]:
    """What file.py:Name or module:Name names now, and the text of the user's files behind it."""
    where, _, name = reference.rpartition(":")
    try:
        module, texts = _import_file(where) if where.endswith(".py") else _import(where, Path.cwd())
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {where}: {describe(error)} (for {reference})") from error
    try:
        return reduce(getattr, name.split("."), module), texts
    except AttributeError as error:
        own = [k for k, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
        raise InputError(
            f"{where} has no {name!r}. It defines: {', '.join(own) or 'nothing'}."
        ) from error


def _import_file(path: str) -> tuple[ModuleType, dict[str, str]]:
    file = user_path(path).resolve()
    if not file.is_file():
        raise InputError(f"There is no file {file}. Give its path from the current folder.")
    module, texts = _import(file.stem, file.parent)
    if _file_of(module) != file:
        raise InputError(f"Python already has a module {file.stem!r}. Rename the file {file}.")
    return module, texts


def _import(name: str, folder: Path) -> tuple[ModuleType, dict[str, str]]:
    """The module, and the text of each file in the `folder` that its import has read."""
    module, texts = _IMPORTED.get((name, folder), (None, {}))
    if not module or any(not file.exists() or _read(file) != texts[file] for file in texts):
        module, texts = _IMPORTED[name, folder] = _import_afresh(name, folder)
    return module, {file.relative_to(folder).as_posix(): text for file, text in texts.items()}


def _import_afresh(name: str, folder: Path) -> tuple[ModuleType, dict[Path, str]]:
    def in_folder() -> dict[str, ModuleType]:
        return {n: m for n, m in _own_modules().items() if _file_of(m).is_relative_to(folder)}

    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that a user's random.py hides no library
    earlier = in_folder()
    for known, module in earlier.items():
        del sys.modules[known]
        if compiled := vars(module).get("__cached__"):  # it misses an edit within a second
            with suppress(OSError):
                Path(compiled).unlink()
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
        return module, {file: _read(file) for file in sorted(map(_file_of, in_folder().values()))}
    finally:
        sys.modules.update(earlier | sys.modules)


def _own_modules() -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if isinstance(module, ModuleType) and module.__name__ == name != "__main__"
        if str(vars(module).get("__file__")).endswith(".py") and not is_installed(name)
    }


def _file_of(module: ModuleType) -> Path:
    return Path(vars(module).get("__file__") or "").resolve()


def _read(file: Path) -> str:
    return importlib.util.decode_source(file.read_bytes())  # with any line ends
