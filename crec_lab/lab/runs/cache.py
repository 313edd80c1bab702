"""What the cache holds, and emptying it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from crec_lab.lab.support.files import MARKER, FileError, lock, using
from crec_lab.lab.support.places import cache_folder


def entries(kinds: Iterable[str]) -> Iterator[Path]:
    """Only folders that the lab made: the rest is the user's."""
    for kind in kinds:
        signs = (f for name in (MARKER, ".lock") for f in (cache_folder() / kind).glob(f"*/{name}"))
        yield from sorted({sign.parent for sign in signs})


def size_of(entry: Path) -> int:
    return sum(file.stat().st_size for file in entry.rglob("*") if file.is_file())


def remove(entry: Path) -> bool:
    """False if another process is using it."""
    try:
        with lock(entry, timeout=0):
            pass
    except FileError as error:
        if isinstance(error.__cause__, TimeoutError):
            return False
        raise
    with using(entry), TemporaryDirectory(dir=entry.parent) as trash:
        try:  # first, since Windows would delete some files and then refuse a mapped one
            entry.rename(Path(trash, "entry"))
        except PermissionError:
            return False
    return True
