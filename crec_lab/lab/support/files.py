"""Reads, locks and writes files, so that a kill or a full disk loses nothing."""

import errno
import hashlib
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from crec_lab.errors import InputError
from crec_lab.lab.support.limits import WINDOWS_PATH_CHARACTERS, require_small_file
from crec_lab.lab.support.places import (
    cache_folder,
)

MARKER = ".crec-lab"  # in each folder that the lab made. Windows does not keep lock files.


class FileError(InputError, OSError):
    """The system refused to read or write a file."""


@contextmanager
def using(path: Path) -> Iterator[None]:
    """Turns the system's refusal into an error that says what to do."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        advice = advice_for(error)
        if len(str(path)) >= WINDOWS_PATH_CHARACTERS:
            advice = f"Windows takes {WINDOWS_PATH_CHARACTERS} characters, so choose a shorter path"
        elif path.is_relative_to(cache_folder()):
            advice += ", or set CREC_LAB_CACHE to another folder"
        raise FileError(f"Cannot use {path}: {error.strerror or error}. {advice}.") from error


def advice_for(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "Finished work is kept. Free some space"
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
