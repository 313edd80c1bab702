"""Files and folders, on disk or in a zip."""

import glob
import json
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from crec_lab.errors import InputError
from crec_lab.lab.support.files import read_bytes
from crec_lab.lab.support.limits import require_small_file
from crec_lab.lab.support.text import decode

Entry = Path | zipfile.Path
UNPACKING_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError)
HIDDEN = re.compile(r"\.|__MACOSX")  # how the names begin that archivers and editors add
UNPACK = "If it is an archive such as tar, unpack it and give the folder."


def open_zip(path: Path) -> zipfile.Path:
    require_small_file(path, path.stat().st_size)
    try:
        archive = zip_file(path)
    except (*UNPACKING_ERRORS, ValueError) as error:
        with path.open("rb") as file:
            start = file.read(2)
        if b"PK".startswith(start) or start.startswith(b"<"):  # or the web page of an error
            raise InputError(f"{path} is not a whole zip archive. Download it again.") from error
        raise InputError(f"{path} is not a zip, but another format. {UNPACK}") from error
    for member in archive.infolist():
        require_small_file(f"{path}/{member.filename}", member.file_size)
    return zipfile.Path(archive)


def zip_file(source: Path | IO[bytes]) -> zipfile.ZipFile:
    """Many programs write names in UTF-8 without saying so, and PowerShell writes backslashes."""
    try:
        archive = zipfile.ZipFile(source, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        archive = zipfile.ZipFile(source)
    for member in archive.infolist():
        member.filename = member.filename.replace("\\", "/")
        archive.NameToInfo[member.filename] = member
    return archive


def folders_at(root: Entry, depth: int) -> list[Entry]:
    """The folders exactly that far below, without those that archivers and editors add."""
    if not depth:
        return [root] if root.is_dir() else []
    found = []
    for parent in folders_at(root, depth - 1):
        with suppress(PermissionError):  # another user's
            found += [c for c in parent.iterdir() if not HIDDEN.match(c.name) and c.is_dir()]
    return sorted(found, key=str)


def in_any_case(folder: Path, names: str) -> list[Path]:
    """What lies at that relative path, as Windows and macOS would find it."""
    pattern = re.sub("[a-zA-Z]", lambda c: f"[{c[0].lower()}{c[0].upper()}]", glob.escape(names))
    return sorted(folder.glob(pattern))


def read_entry(file: Entry) -> bytes:
    try:
        return read_bytes(file) if isinstance(file, Path) else file.read_bytes()
    except UNPACKING_ERRORS as error:
        raise InputError(f"Cannot unpack {file} ({error}). Download it again.") from error


def read_json(file: Entry) -> Any:
    """A null counts as a missing field. The masks are most of an official file, and never used."""

    def useful(record: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in record.items() if v is not None and k != "segmentation"}

    content = read_entry(file)
    if content[:100].lstrip(b" \t\r\n\0\xef\xbb\xbf\xfe\xff")[:1] not in b"{[":  # past any BOM
        raise InputError(f"{file} is not valid JSON, but another format. Export as COCO. {UNPACK}")
    text = content if content.isascii() else decode(content, file)
    try:
        return json.loads(text, object_hook=useful)
    except (ValueError, RecursionError) as error:
        is_lines = getattr(error, "msg", "") == "Extra data"
        advice = "It looks like JSON Lines. Export as COCO." if is_lines else "Get a new copy."
        raise InputError(f"{file} is not valid JSON ({error}). {advice}") from error
