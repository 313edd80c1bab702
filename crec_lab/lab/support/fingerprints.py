"""A digest of a user's code, and of every value that it reads.

A class written in a notebook has no source file, so this reads byte code. No such walk is
complete: where it cannot tell what the code depends on, it gives a reason not to reuse a run.
"""

import builtins
import copyreg
import dis
import hashlib
import importlib.util
import inspect
import logging
import random
import re
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

from crec_lab.benchmark import Benchmark
from crec_lab.data.dataset import Dataset
from crec_lab.lab.support.digests import array_digest, benchmark_digest
from crec_lab.lab.support.places import PACKAGE

MOST_OBJECTS = 2_000_000
_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_READS_OUTSIDE = re.compile(
    r"open|input|eval|exec|globals|getenv|environ|__import__|import_module|load|loadtxt|load_\w+|read_\w+"
    r"|from_?file|genfromtxt|memmap|imread|urlopen|Path|PosixPath|WindowsPath"
)
# The trainer seeds these, so their state beforehand changes nothing.
_GENERATORS = [getattr(f, "__self__", None) for f in (random.sample, np.random.choice)]
_GENERATORS += [torch.default_generator]
_INSTALLED = [
    PACKAGE,
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
    *map(Path, [site.getusersitepackages(), *site.getsitepackages()]),
    *(Path(str(library.__file__)).parent for library in (torch, np)),  # wherever they were put
]


class Fingerprint(NamedTuple):
    digest: str
    reasons_not_to_reuse: list[str]  # each completes "The code ..."


def fingerprint(
    value: Any, own_packages: Collection[str] = (), for_store: bool = False
) -> Fingerprint:
    """Installed code counts by its name and version, unless it is in one of `own_packages`.

    `for_store` gives the digest in the names of feature stores, which must never change. It
    leaves out the names of arguments and the attributes of functions.
    """
    walk = _Walk(own_packages, for_store)
    return Fingerprint(walk.digest(value), sorted(walk.reasons_not_to_reuse))


def is_installed(module: str | None) -> bool:
    if (module or "builtins").partition(".")[0] in sys.stdlib_module_names:
        return True
    file = module != "__main__" and getattr(sys.modules.get(str(module)), "__file__", None)
    return isinstance(file, str) and _is_installed_file(file)


def is_installed_code(code: Any) -> bool:
    """A user's wrapper may have borrowed the name of what it wraps."""
    if isinstance(code, FunctionType) and hasattr(code, "__wrapped__"):
        is_borrowed = not is_installed(code.__globals__.get("__name__", "__main__"))
        return not is_borrowed and is_installed_code(code.__wrapped__)
    return is_installed(code.__name__ if isinstance(code, ModuleType) else code.__module__)


@cache
def _is_installed_file(file: str) -> bool:
    return any(Path(file).is_relative_to(root) for root in _INSTALLED)


class _Walk:
    def __init__(self, own_packages: Collection[str], for_store: bool) -> None:
        self.own_packages, self.for_store = own_packages, for_store
        self.reasons_not_to_reuse: set[str] = set()

    def digest(self, root: Any) -> str:
        digest, waiting = hashlib.sha256(), [root]
        seen: dict[int, tuple[int, Any]] = {}  # holds each object, so that no id is used again
        while waiting and len(seen) < MOST_OBJECTS:
            value = waiting.pop()
            if type(value) in _PLAIN:
                text = repr(value)
            elif id(value) in seen:
                text = f"again {seen[id(value)][0]}"
            else:
                if not isinstance(value, tuple | frozenset | CodeType):  # Python shares equal ones
                    seen[id(value)] = len(seen), value
                parts = self.parts(value)
                text = f"{type(value).__name__} of {len(parts)}"
                waiting += parts
            digest.update(text.encode(errors="backslashreplace") + b"\0")
        if waiting:
            self.reasons_not_to_reuse.add("reads more objects than can be compared")
        return digest.hexdigest()

    def parts(self, value: Any) -> list[Any]:
        kind = type(value)
        library = (kind.__module__ or "").partition(".")[0]
        if kind in (list, tuple):
            return list(value)
        if kind in (dict, MappingProxyType):
            return [part for item in value.items() for part in item]
        if isinstance(value, set | frozenset):  # their order changes from process to process
            return sorted(repr(v) if type(v) in _PLAIN else self.digest(v) for v in value)
        if isinstance(value, type | FunctionType | BuiltinFunctionType | ModuleType):
            return self.code_parts(value)
        if isinstance(value, CodeType):
            body = [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable]
            return body if self.for_store else [*body, repr(inspect.getargs(value))]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if inspect.ismethod(value) or isinstance(value, staticmethod | classmethod):
            return [value.__func__, getattr(value, "__self__", None)]
        if isinstance(value, logging.Logger | logging.LoggerAdapter) or library == "typing":
            return []
        if any(value is ignored for ignored in (*_GENERATORS, sys.stdout, sys.stderr)):
            return []
        if isinstance(value, Benchmark):
            return [benchmark_digest(value)]
        if isinstance(value, Dataset):
            return [value.content_digest()]
        if isinstance(value, torch.Tensor) and not value.is_sparse:
            flat = value.detach().cpu().flatten().contiguous()
            return [str(value.dtype), tuple(value.shape), flat.view(torch.uint8).numpy()]
        if isinstance(value, np.ndarray):
            return [value.tolist() if value.dtype.hasobject else array_digest(value)]
        if library == "pandas" and hasattr(value, "to_numpy"):
            return [value.to_numpy(), *getattr(value, "axes", ())]
        if isinstance(value, Path) or kind.__name__ == "_Environ":
            self.reasons_not_to_reuse.add(
                f"uses a {'path' if isinstance(value, Path) else 'shell variable'}"
            )
            return [str(value) if isinstance(value, Path) else None]
        if library != "matplotlib":  # a figure leads to everything
            try:
                return self.object_parts(value)
            except Exception:  # an object may refuse to be copied with any error
                pass
        self.reasons_not_to_reuse.add(
            f"uses an object of type {kind.__name__}, which cannot be compared"
        )
        return []

    def object_parts(self, value: Any) -> list[Any]:
        """What pickle would save."""
        special = copyreg.dispatch_table.get(type(value))
        reduced = special(value) if special else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return [reduced, getattr(value, "__wrapped__", None)]
        return [type(value), *(list(p) if isinstance(p, Iterator) else p for p in reduced[1:])]

    def code_parts(self, value: Any) -> list[Any]:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        package = (module or "").partition(".")[0]
        name = getattr(value, "__qualname__", "")
        if package not in self.own_packages and is_installed_code(value) and "<" not in name:
            if _READS_OUTSIDE.fullmatch(value.__name__):
                self.reasons_not_to_reuse.add(
                    f"uses {value.__name__}(), and what that reads may have changed"
                )
            version = str(getattr(sys.modules.get(package), "__version__", ""))
            version = version if self.for_store else version.partition("+")[0]  # as of 2.6+cpu
            owner = getattr(value, "__self__", None)  # of a method such as TABLE.get
            owner = owner if isinstance(owner, dict | list | set) else None
            return [module, name, version, owner]
        if isinstance(value, FunctionType):
            closure = [_content(cell) for cell in value.__closure__ or ()]
            read = [*self.globals_read(value.__code__, value.__globals__)]
            body = [value.__code__, value.__defaults__, value.__kwdefaults__, closure, read]
            return body if self.for_store else [*body, vars(value)]
        members = {
            k: v
            for k, v in sorted(getattr(value, "__dict__", {}).items())
            if counts_as_member(k, v)
        }
        return [getattr(value, "__bases__", ()), members]

    def globals_read(self, code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
        """Follows `module.name`, so that the rest of the module may change freely."""
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        if "from_pretrained" in code.co_names:
            self.reasons_not_to_reuse.add(
                "uses from_pretrained(), and what that reads may have changed"
            )
        for at, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                if steps[at - 2].argval or not self.is_library(step.argval):
                    self.reasons_not_to_reuse.add(
                        f"imports {step.argval or 'a module'} inside a function"
                    )
                elif any(_READS_OUTSIDE.fullmatch(name) for name in code.co_names):
                    self.reasons_not_to_reuse.add(
                        f"imports {step.argval} inside a function, and may read a file"
                    )
            if step.opname not in ("LOAD_GLOBAL", "LOAD_NAME"):
                continue
            value = scope.get(step.argval, getattr(builtins, step.argval, None))
            for following in steps[at + 1 :]:
                if following.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                    break
                if isinstance(value, list) and following.argval in ("append", "extend"):
                    value = None  # a log that is only written to
                if not isinstance(value, ModuleType):
                    break
                value = getattr(value, following.argval, None)
            yield value
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from self.globals_read(constant, scope)

    def is_library(self, module: str) -> bool:
        """Without importing it, since that would change what a later walk finds."""
        package = module.partition(".")[0]
        if not package or package in self.own_packages:
            return False
        spec = None if package in sys.modules else importlib.util.find_spec(package)
        return is_installed(package) or bool(spec and _is_installed_file(spec.origin or ""))


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not yet assigned
        return None


def counts_as_member(name: str, value: Any) -> bool:
    """Of the double-underscore names, only functions that the user wrote."""
    if not name.startswith("__"):
        return name != "_abc_impl"
    return inspect.isfunction(value) and inspect.unwrap(value).__code__.co_filename != "<string>"
