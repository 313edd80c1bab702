"""What the cache holds, and emptying it."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import Timeout

from crec_lab._support.files import cache_folder, lock


def entries(kinds: Iterable[str]) -> Iterator[Path]:
    """Only folders that the lab made, which all have a lock file: the rest is the user's."""
    for kind in kinds:
        yield from sorted(file.parent for file in (cache_folder() / kind).glob("*/.lock"))


def size_of(entry: Path) -> int:
    return sum(file.stat().st_size for file in entry.rglob("*") if file.is_file())


def remove(entry: Path) -> bool:
    """False if another process is writing to it."""
    try:
        with lock(entry).acquire(timeout=0):
            pass
    except Timeout:
        return False
    shutil.rmtree(entry)
    return True
