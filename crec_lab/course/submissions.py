"""Reads all that a class handed in: folders, zips, notebooks and other files."""

import io
import json
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from stat import S_IFDIR, S_IFMT, S_IFREG
from typing import IO, Any, NamedTuple

from crec_lab.errors import InputError
from crec_lab.lab.datasets.archives import HIDDEN, zip_file

# For each student. The bytes are those of the notebooks and zips, since no other file is read.
MOST_BYTES, MOST_FILES, DEEPEST_ZIP = 100_000_000, 10_000, 3


class File(NamedTuple):
    path: tuple[str, ...]  # the folders, zips and file, from the top of the download
    kind: str  # "file", "folder" or "link"
    size: int
    read: Callable[[], bytes]

    @property
    def is_notebook(self) -> bool:
        return self.kind == "file" and ".ipynb" in self.path[-1].lower()  # or .ipynb.txt

    @property
    def is_zip(self) -> bool:
        return self.kind == "file" and self.path[-1].lower().endswith(".zip")


class Cell(NamedTuple):
    id: str
    is_code: bool
    text: str
    execution_count: int = 0  # 0 if it has not run
    output: str = ""  # what it printed
    error: str = ""  # the name of the exception that it raised


def list_files(download: Path) -> list[File]:
    """All files and folders in a folder or zip. It follows no link."""
    if zipfile.is_zipfile(download):
        return _members(download, ())
    files = []
    for path in sorted(download.rglob("*")):
        found = path.lstat()
        kind = {S_IFREG: "file", S_IFDIR: "folder"}.get(S_IFMT(found.st_mode), "link")
        files.append(File(path.relative_to(download).parts, kind, found.st_size, path.read_bytes))
    return files


def unpacked(files: list[File]) -> list[File]:
    """One student's files, with the content of each zip in its place."""
    for _ in range(DEEPEST_ZIP + 1):
        files = [f for f in files if f.kind != "folder" and not any(map(HIDDEN.match, f.path[1:]))]
        if len(files) > MOST_FILES:
            raise InputError(f"There are over {MOST_FILES:,} files.")
        if sum(file.size for file in files if file.is_notebook or file.is_zip) > MOST_BYTES:
            raise InputError(f"The notebooks and zips hold over {MOST_BYTES // 10**6} MB.")
        if not (zips := [file for file in files if file.is_zip]):
            return files
        files = [file for file in files if not file.is_zip]
        for file in zips:
            files += _members(io.BytesIO(file.read()), file.path)
    raise InputError(f"Zips lie inside each other over {DEEPEST_ZIP} deep.")


def _members(source: Path | IO[bytes], place: tuple[str, ...]) -> list[File]:
    archive, files = zip_file(source), []
    for info in archive.infolist():
        path = (*place, *(part for part in info.filename.split("/") if part not in ("", ".")))
        kind = "folder" if info.is_dir() else "file"
        files.append(File(path, kind, info.file_size, partial(_unzip, archive, info)))
    return [file for file in files if file.path]


def _unzip(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("Its zip has an unusual compression.")  # whose size Python cannot limit
    return archive.open(info).read(info.file_size + 1)


def read_notebook(content: bytes) -> list[Cell]:
    try:
        return cells_of(json.loads(content))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError("The file is empty, or not a notebook.") from error


def cells_of(notebook: Any) -> list[Cell]:
    return [_cell(cell) for cell in notebook["cells"]]


def _cell(cell: Any) -> Cell:
    # Colab moves a cell's id into its metadata, and other tools renew it.
    metadata, outputs = cell.get("metadata") or {}, cell.get("outputs") or []
    return Cell(
        metadata.get("nbgrader", {}).get("grade_id") or cell.get("id") or metadata.get("id", ""),
        cell["cell_type"] == "code",
        "".join(cell["source"]).rstrip(),
        int(cell.get("execution_count") or 0),
        "".join("".join(output.get("text", "")) for output in outputs),
        "".join(output.get("ename", "") for output in outputs),
    )
