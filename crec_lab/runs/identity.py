"""Tells whether a saved run came from the code that is loaded now.

A class written in a notebook has no source file, so this reads its byte code, and follows it
into the user's functions, classes and global values that it uses.
"""

import dis
import functools
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

PACKAGE = Path(__file__).parents[1]
# The code that decides a run's numbers. Data and features have fingerprints of their own.
_TRAINING_CODE = (
    "batching/*.py methods/*.py models/**/*.py data/attributes.py data/geometry.py data/vocabulary.py "
    "features/labels.py buffer.py config.py evaluation.py runs/journal.py _support/seeds.py regularizers.py "
    "trainer.py"
)
_INSTALLED = [
    PACKAGE,
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
]


def _hash_training_code() -> str:
    files = sorted(file for pattern in _TRAINING_CODE.split() for file in PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


_AT_IMPORT = _hash_training_code()


def library_fingerprint() -> str:
    """After an edit, a kernel runs the old code or the new, so its runs match neither's."""
    now = _hash_training_code()
    return now if now == _AT_IMPORT else fingerprint((_AT_IMPORT, now))


def fingerprint(value: Any) -> str:
    digest = hashlib.sha256()
    for part in _describe(value, {}):
        digest.update(part.encode() + b"\0")
    return digest.hexdigest()


def _describe(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    if value is None or isinstance(value, int | float | str | bytes):
        yield repr(value)
    elif isinstance(value, torch.Tensor):
        yield from _describe(value.detach().cpu().double().numpy(), seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, set | frozenset):
        yield from sorted(map(fingerprint, value))
    elif isinstance(value, type | FunctionType | ModuleType) and _is_installed(value):
        yield f"{getattr(value, '__module__', '')}.{value.__name__}"
    elif id(value) not in seen:  # `seen` holds the objects being described, which ends cycles
        yield f"{type(value).__name__}("
        for part in _parts(value):
            yield from _describe(part, seen | {id(value): value})
        yield ")"


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [part for item in value.items() for part in item]
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType):
        used = {
            n: value.__globals__[n] for n in _global_names(value.__code__) if n in value.__globals__
        }
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, used]
    if isinstance(value, type | ModuleType):
        own = {k: v for k, v in sorted(vars(value).items()) if _matters(k, v)}
        return [getattr(value, "__bases__", ()), own]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if inner := getattr(value, "__func__", None) or getattr(value, "__wrapped__", None):
        return [inner, getattr(value, "__self__", None)]
    return [type(value), getattr(value, "__dict__", None) or repr(value)]


def _matters(name: str, value: Any) -> bool:
    """Of the double-underscore names, only functions that the user wrote."""
    if not name.startswith("__"):
        return name != "_abc_impl"
    return inspect.isfunction(value) and inspect.unwrap(value).__code__.co_filename != "<string>"


def _global_names(code: CodeType) -> list[str]:
    nested = [name for c in code.co_consts if isinstance(c, CodeType) for name in _global_names(c)]
    return [op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"] + nested


def _is_installed(value: Any) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__ or "builtins"
    if name.partition(".")[0] in sys.stdlib_module_names:
        return True
    file = name != "__main__" and getattr(sys.modules.get(name), "__file__", None)
    return bool(file) and any(Path(str(file)).is_relative_to(root) for root in _INSTALLED)
