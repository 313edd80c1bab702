"""JSON files with a format version, such as the one that marks a prepared folder."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crec_lab.errors import InputError
from crec_lab.lab.support.files import read_bytes, write_whole
from crec_lab.lab.support.places import (
    PREPARED_RECORD,
    PathLike,
    user_path,
)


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


def missing(path: Path) -> InputError:
    return InputError(f"{path} is missing. Its folder's files belong together, so copy them all.")


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged. Delete the folder {path.parent} to have it made again.")
