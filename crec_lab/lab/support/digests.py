"""Digests of content. Those of large files are remembered until the files change."""

import hashlib
import mmap
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from crec_lab.benchmark import Benchmark, no_text_vectors
from crec_lab.data.dataset import SPLITS
from crec_lab.lab.support.files import file_hash, lock, write_whole
from crec_lab.lab.support.places import cache_folder
from crec_lab.lab.support.records import prepared

REMEMBERED_FROM_BYTES = 50_000_000


def digest(*plain_values: object) -> str:
    return hashlib.sha256(repr(plain_values).encode()).hexdigest()


def array_digest(array: np.ndarray) -> str:
    def read() -> str:
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        return digest(str(array.dtype), array.shape, hashlib.sha256(content.data).hexdigest())

    file = file_behind(array)
    return _of_files([file], read) if file else read()


def benchmark_digest(benchmark: Benchmark) -> str:
    """A digest of all that training reads. It is never cached, since a user may edit the data."""
    tasks, attributes = benchmark.tasks, benchmark.attributes
    arrays = [benchmark.tokens, benchmark.targets, attributes.labels, attributes.weights]
    arrays += [np.asarray(task.ids[split], int) for task in tasks for split in SPLITS]
    tables = [benchmark.objects]
    if benchmark.candidates is not benchmark.objects:
        tables.append(benchmark.candidates)
    for boxes, geometry, features in tables:
        arrays += [boxes.image, boxes.category, boxes.xywh, *geometry, *features]
    if benchmark.encode_texts is not no_text_vectors:
        arrays.append(benchmark.encode_texts(benchmark.texts))
    described = benchmark.fingerprint, benchmark.dataset.content_digest(), [t.name for t in tasks]
    return digest(described, *map(array_digest, arrays))


def source_digest(files: Iterable[Path]) -> str:
    """The same whichever line ends git gave the files."""
    return digest(*(file.read_bytes().splitlines() for file in files))


def files_digest(files: Sequence[Path]) -> str:
    return _of_files(files, lambda: digest(*map(file_hash, files)))


def file_behind(array: np.ndarray) -> Path | None:
    """The .npy file, if the array is a read-only map of all of it."""
    is_map = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    file = Path(str(getattr(array, "filename", "")))
    is_there = file.suffix == ".npy" and file.is_file()  # the cache may have been cleared
    return file if is_map and is_there and not array.flags.writeable else None


def _of_files(files: Sequence[Path], read: Callable[[], str]) -> str:
    found = [file.stat() for file in files]
    if sum(stat.st_size for stat in found) < REMEMBERED_FROM_BYTES:
        return read()
    return remembered(
        digest(files, [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in found]), read
    )


def remembered(key: str, compute: Callable[[], str]) -> str:
    """The text that the cache has under the `key`, once it has been computed."""
    entry = Path("digests", "files", key)
    if (note := prepared(entry) or cache_folder() / entry).exists():
        return note.read_text()
    result = compute()
    with suppress(OSError), lock(note.parent):  # a shared cache may be read-only
        write_whole(note, result.encode())
    return result
