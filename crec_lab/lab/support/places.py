"""Where the lab's files are: a user's path, the cache, and what the package carries."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from crec_lab.errors import InputError

PathLike = str | os.PathLike[str]
PACKAGE = Path(__file__).parents[2]
CACHE_KINDS = ("runs", "features", "detections", "scenes", "digests", "exports")
PREPARED_RECORD = "prepared.json"


def user_path(given: object) -> Path:
    """A path as a person typed it. As in a shell, an unknown ~name stays as it is."""
    is_blank = str(given).isspace()  # Windows would take that for the current folder
    if not isinstance(given, str | os.PathLike) or "\0" in os.fspath(given) or is_blank:
        raise InputError(f"{given!r} is not a path. Give the name of a file or folder.")
    if any(len(part) > 255 for part in Path(given).parts):
        raise InputError(f"{str(given)[:60]}… is too long to be a path.")
    return Path(os.path.expanduser(given))  # noqa: PTH111


def cache_folder() -> Path:
    return user_path(os.environ.get("CREC_LAB_CACHE") or user_cache_path("crec-lab"))


def bundled(name: str) -> Path:
    """A folder that lies beside the package in a checkout, and inside it in a wheel."""
    return (PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent) / name
