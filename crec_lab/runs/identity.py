"""What a run's numbers depend on besides its data, settings and seed: the code."""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crec_lab._support.digests import digest
from crec_lab._support.fingerprints import Fingerprint, fingerprint, is_installed
from crec_lab.methods.method import Method
from crec_lab.models.backbone import Backbone

PACKAGE = Path(__file__).parents[1]
ONLY_READ_RESULTS = ("asking", "views", "experiments", "course", "cli", "bundled")


def _hash_training_code() -> str:
    files = [file.relative_to(PACKAGE) for file in sorted(PACKAGE.rglob("*.py"))]
    training = [PACKAGE / file for file in files if file.parts[0] not in ONLY_READ_RESULTS]
    return hashlib.sha256(b"".join(file.read_bytes() for file in training)).hexdigest()


_AT_IMPORT = _hash_training_code()


def library_fingerprint() -> str:
    """After an edit, a kernel runs the old code or the new, so its runs match neither's."""
    now = _hash_training_code()
    return now if now == _AT_IMPORT else digest(_AT_IMPORT, now)


def own_fingerprint(method: Method, backbone: type[Backbone], optimizer: Any) -> Fingerprint:
    """The user's code, even if it is installed, and whatever they patched into the library."""
    everything = method, backbone, optimizer, [*_patches()]
    return fingerprint(everything, _packages_of(type(method)) | _packages_of(backbone))


def class_digest(kind: type) -> str:
    return fingerprint(kind, _packages_of(kind)).digest


def is_patched() -> bool:
    return any(callable(value) for _, _, value in _patches())


def _packages_of(kind: type) -> set[str]:
    bases = [base for base in kind.__mro__ if issubclass(base, Method | Backbone)]
    return {base.__module__.partition(".")[0] for base in bases} - {"crec_lab"}


def _patches() -> Iterator[Any]:
    parts = tuple(f"crec_lab.{name}" for name in ("methods", "models", "regularizers", "buffer"))
    for name in sorted(name for name in sys.modules.copy() if name.startswith(parts)):
        members = vars(sys.modules[name])
        classes = [c for c in members.values() if inspect.isclass(c) and c.__module__ == name]
        for key, value in [*members.items(), *(i for c in classes for i in vars(c).items())]:
            is_constant = key.isupper() and isinstance(value, int | float)
            is_code = inspect.isfunction(value) or inspect.isclass(value)
            if is_constant or (is_code and not is_installed(value.__module__)):
                yield name, key, value
