"""Reads and writes the `refer` layout: NAME/instances.json beside NAME/refs(SPLIT_BY).p."""

import io
import json
import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any, NoReturn

from crec_lab._support.errors import InputError, require_choice
from crec_lab._support.files import PathLike, write_whole
from crec_lab._support.limits import require_small_file
from crec_lab.data.annotations import Record, build_dataset
from crec_lab.data.dataset import Dataset

OFFICIAL_SPLIT_BY = {"refcoco": "unc", "refcoco+": "unc", "refcocog": "umd"}

Entry = Path | zipfile.Path  # a file or folder, on disk or in an archive


def load_refer(path: PathLike, name: str | None = None, split_by: str | None = None) -> Dataset:
    """`path` is the zip, the dataset's folder, or a folder that holds either."""
    path = Path(path).expanduser().resolve()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the dataset's zip or folder.")
    name, home = _choose(_datasets_in(path), name, path)
    refs = _read_refs(_refs_file(home, name, split_by))
    instances = read_json(home / "instances.json")
    return build_dataset(name, instances, refs, path if path.is_dir() else path.parent)


def save_refer(folder: Path, instances: Record, refs: list[Record], split_by: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / f"refs({split_by}).p", pickle.dumps(refs, protocol=2))
    # Written last: its presence says that the folder is complete.
    write_whole(folder / "instances.json", json.dumps(instances).encode())


def read_json(file: Entry) -> Any:
    def without_mask(record: dict[str, Any]) -> dict[str, Any]:
        record.pop("segmentation", None)  # most of an official file, and never used
        return record

    content = _read_bytes(file)
    try:
        return json.loads(content, object_hook=without_mask)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON ({error}). Get a new copy.") from error


def _datasets_in(path: Path) -> dict[str, Entry]:
    root = _open_zip(path) if path.is_file() else path
    if (root / "instances.json").exists():
        return {path.stem if path.is_file() else path.name: root}
    found: dict[str, Entry] = {}
    if path.is_dir():
        found |= {
            name: zipped for name in OFFICIAL_SPLIT_BY if (zipped := path / f"{name}.zip").is_file()
        }
    for child in root.iterdir():
        if child.is_dir() and (child / "instances.json").exists():
            found[child.name] = child
    return found


def _choose(found: dict[str, Entry], name: str | None, path: Path) -> tuple[str, Entry]:
    if not found:
        raise InputError(
            f"No instances.json in {path} or its subfolders. Give the dataset's zip, "
            "its folder, or the folder that holds it."
        )
    if name is None:
        name = next(iter(found)) if len(found) == 1 else "refcoco"
    elif name in OFFICIAL_SPLIT_BY and len(found) == 1 and not found.keys() & OFFICIAL_SPLIT_BY:
        found = {name: next(iter(found.values()))}  # a renamed folder, such as "refcoco (1)"
    if name not in found:
        raise InputError(f"{path} has no dataset {name!r}. It has: {', '.join(sorted(found))}.")
    home = found[name]
    if isinstance(home, Path) and home.is_file():
        return _choose(_datasets_in(home), name, home)
    return name, home


def _refs_file(home: Entry, name: str, split_by: str | None) -> Entry:
    files = {
        file.name.removeprefix("refs(").removesuffix(").p"): file
        for file in home.iterdir()
        if file.name.startswith("refs(") and file.name.endswith(").p")
    }
    if not files:
        raise InputError(f"{home} has no refs(...).p beside instances.json. Unpack the whole zip.")
    if split_by is None:
        usual = [by for by in OFFICIAL_SPLIT_BY.values() if by in files]
        split_by = OFFICIAL_SPLIT_BY.get(name) or (usual or sorted(files))[0]
    require_choice(f"split of {name}", split_by, sorted(files))
    return files[split_by]


class _PlainDataUnpickler(pickle.Unpickler):
    """A pickle can only run code by naming a class or function, so none may be named."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}, and may hold only plain data")


def _read_refs(file: Entry) -> Any:
    content = io.BytesIO(_read_bytes(file))
    try:
        return _PlainDataUnpickler(content, encoding="utf-8", errors="replace").load()
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"Refused {file}: {error}. Get a new copy.") from error


def _open_zip(path: Path) -> zipfile.Path:
    if path.suffix.lower() == ".json":
        raise InputError(
            f"{path} has no expressions. Add --expressions FILE.csv, or give a dataset's folder."
        )
    require_small_file(path, path.stat().st_size)
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InputError(
            f"{path} is not a whole zip archive. Download it again, or give the dataset's folder."
        ) from error
    for member in archive.infolist():
        require_small_file(f"{path}/{member.filename}", member.file_size)
    return zipfile.Path(archive)


def _read_bytes(file: Entry) -> bytes:
    if isinstance(file, Path):
        require_small_file(file, file.stat().st_size)
    try:
        return file.read_bytes()
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"Cannot unpack {file} ({error}). Download it again.") from error
