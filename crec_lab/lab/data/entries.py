"""Files and folders, on disk or in a zip."""

import json
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from crec_lab.errors import InputError
from crec_lab.lab.support.files import read_bytes
from crec_lab.lab.support.limits import require_small_file
from crec_lab.lab.support.text import decode

Entry = Path | zipfile.Path
UNPACKING_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError)


def open_zip(path: Path) -> zipfile.Path:
    require_small_file(path, path.stat().st_size)
    try:
        archive = zipfile.ZipFile(path)
    except (*UNPACKING_ERRORS, ValueError) as error:
        raise InputError(
            f"{path} is not a whole zip archive. Download it again, or give the dataset's folder."
        ) from error
    for member in archive.infolist():
        require_small_file(f"{path}/{member.filename}", member.file_size)
    return zipfile.Path(archive)


def folders_at(root: Entry, depth: int) -> list[Entry]:
    """The folders exactly that far below, without those that archivers and editors add."""
    if not depth:
        return [root] if root.is_dir() else []
    found = []
    for parent in folders_at(root, depth - 1):
        with suppress(PermissionError):  # another user's
            found += [c for c in parent.iterdir() if not is_hidden(c) and c.is_dir()]
    return sorted(found, key=str)


def is_hidden(entry: Entry) -> bool:
    return entry.name.startswith((".", "__MACOSX"))


def read_entry(file: Entry) -> bytes:
    try:
        return read_bytes(file) if isinstance(file, Path) else file.read_bytes()
    except UNPACKING_ERRORS as error:
        raise InputError(f"Cannot unpack {file} ({error}). Download it again.") from error


def read_json(file: Entry) -> Any:
    def without_mask(record: dict[str, Any]) -> dict[str, Any]:
        record.pop("segmentation", None)  # most of an official file, and never used
        return record

    content = read_entry(file)
    text = content if content.isascii() else decode(content, file)
    try:
        return json.loads(text, object_hook=without_mask)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON ({error}). Get a new copy.") from error
