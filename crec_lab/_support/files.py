"""Where the lab keeps its files, and how it writes them without losing any."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from filelock import FileLock
from platformdirs import user_cache_path

from crec_lab._support.errors import InputError
from crec_lab._support.limits import require_small_file

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    return Path(os.environ.get("CREC_LAB_CACHE") or user_cache_path("crec-lab")).expanduser()


def bundled(name: str) -> Path:
    """A folder that lies beside the package in a checkout, and inside it in a wheel."""
    package = Path(__file__).parents[1]
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / name


def read_text(path: Path) -> str:
    """A file that a person saved, in any of the encodings that editors and spreadsheets use."""
    require_small_file(path, path.stat().st_size)
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise InputError(f"{path} is not text. Save it as UTF-8.")
    return str(text)


def lock(folder: Path) -> FileLock:
    """Creates the folder, and keeps other processes out of it while the lock is held."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")


def make_once(folder: Path, is_done: Callable[[], bool], make: Callable[[], None]) -> None:
    """Finished work needs no lock, so it can be used from a read-only folder too."""
    if not is_done():
        with lock(folder):
            for leftover in folder.rglob(".*.partial"):  # of a process that was killed
                leftover.unlink()
            if not is_done():  # another process may have held the lock to do just this
                make()


def file_hash(path: Path) -> str:
    with path.expanduser().open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_whole(path: Path, content: bytes) -> None:
    """After a kill or a full disk, `path` holds its old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_record(path: Path, record: Mapping[str, Any], version: int) -> None:
    write_whole(path, json.dumps({"format_version": version, **record}).encode())


def read_record(path: Path, version: int) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        found = int(record.pop("format_version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path) from error
    require_readable(path, found, version)
    return record


def require_readable(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this crec_lab reads up to {newest}. "
            "Update crec_lab."
        )


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged. Delete the folder {path.parent} to have it made again.")
