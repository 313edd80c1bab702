"""Where the lab keeps its files, and how it writes them without losing any."""

import errno
import hashlib
import json
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from crec_lab.errors import InputError
from crec_lab.lab.support.limits import WINDOWS_PATH_CHARACTERS, require_small_file

PathLike = str | os.PathLike[str]
PACKAGE = Path(__file__).parents[2]
CACHE_KINDS = ("runs", "features", "detections", "scenes", "digests", "exports")
PREPARED_RECORD = "prepared.json"
MARKER = ".crec-lab"  # in each folder that the lab made. Windows does not keep lock files.


class FileError(InputError, OSError):
    """The system refused to read or write a file."""


def user_path(given: object) -> Path:
    """A path as a person typed it. As in a shell, an unknown ~name stays as it is."""
    if not isinstance(given, str | os.PathLike) or "\0" in os.fspath(given):
        raise InputError(f"{given!r} is not a path. Give the name of a file or folder.")
    if any(len(part) > 255 for part in Path(given).parts):
        raise InputError(f"{str(given)[:60]}… is too long to be a path.")
    return Path(os.path.expanduser(given))  # noqa: PTH111


def cache_folder() -> Path:
    return user_path(os.environ.get("CREC_LAB_CACHE") or user_cache_path("crec-lab"))


def prepared_folder() -> Path | None:
    """What an instructor made with `crec-lab prepare`. It is only ever read."""
    if not (named := os.environ.get("CREC_LAB_PREPARED")):
        return None
    record = user_path(named) / PREPARED_RECORD
    if not os.access(record, os.R_OK):
        raise InputError(
            f"CREC_LAB_PREPARED names {named}, but no folder from `crec-lab prepare` can be read "
            "there. Plug in its drive, correct the path, or unset the variable."
        )
    read_record(record, 1)
    return record.parent.absolute()


def prepared(name: PathLike) -> Path | None:
    """That file or folder of the prepared folder, if both exist."""
    folder = prepared_folder()
    return folder / name if folder and (folder / name).exists() else None


def bundled(name: str) -> Path:
    """A folder that lies beside the package in a checkout, and inside it in a wheel."""
    return (PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent) / name


@contextmanager
def using(path: Path) -> Iterator[None]:
    """Turns the system's refusal into an error that says what to do."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        mend = mend_for(error)
        if len(str(path)) >= WINDOWS_PATH_CHARACTERS:
            mend = f"Windows takes {WINDOWS_PATH_CHARACTERS} characters, so choose a shorter path"
        elif path.is_relative_to(cache_folder()):
            mend += ", or set CREC_LAB_CACHE to another folder"
        raise FileError(
            f"Cannot use {path}: {error.strerror or error}. {mend}. Finished work is kept."
        ) from error


def mend_for(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "Free some space"
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return "Check its permissions"
    return "Check the path"


def read_bytes(path: Path) -> bytes:
    with using(path):
        require_small_file(path, path.stat().st_size)
        return path.read_bytes()


@contextmanager
def lock(folder: Path, timeout: float = -1) -> Iterator[None]:
    """Creates the folder, and keeps other processes out of it while the lock is held."""
    with ExitStack() as held:
        with using(folder):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / MARKER).touch()
            held.enter_context(FileLock(folder / ".lock", timeout))
        yield


def make_once(folder: Path, is_done: Callable[[], bool], make: Callable[[], None]) -> None:
    """Finished work needs no lock, so it can be used from a read-only folder too."""
    if not is_done():
        with lock(folder):
            for leftover in folder.rglob(".*.partial"):  # of a process that was killed
                leftover.unlink()
            if not is_done():  # another process may have held the lock to do just this
                make()


def file_hash(path: Path) -> str:
    with using(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_whole(path: Path, content: bytes) -> None:
    """After a kill or a full disk, `path` holds its old content or the new, never a part."""
    partial = path.parent / f".{secrets.token_hex(4)}.partial"
    with using(path):
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            rename(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def rename(source: Path, target: Path) -> None:
    """Tries for two seconds: Windows refuses while a virus scanner or a reader holds either."""
    for _ in range(20):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(0.1)
    source.replace(target)


def write_record(path: Path, record: Mapping[str, Any], version: int) -> None:
    write_whole(path, json.dumps({"format_version": version, **record}).encode())


def read_record(path: Path, version: int) -> dict[str, Any]:
    content = read_bytes(path)
    try:
        record = json.loads(content)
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
