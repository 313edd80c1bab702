"""Reads and writes the `refer` layout: NAME/instances.json beside NAME/refs(SPLIT_BY).p."""

import io
import json
import pickle
import re
from pathlib import Path
from typing import Any, NoReturn

from crec_lab.data.dataset import Dataset
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.datasets.annotations import Record, build_dataset
from crec_lab.lab.datasets.archives import (
    Entry,
    folders_at,
    in_any_case,
    open_zip,
    read_entry,
    read_json,
)
from crec_lab.lab.support.files import using, write_whole
from crec_lab.lab.support.places import PathLike, user_path

OFFICIAL_SPLIT_BY = {"refcoco": "unc", "refcoco+": "unc", "refcocog": "umd"}
FETCH = "`crec-lab fetch refcoco` gets RefCOCO in the form that the lab reads."
OTHER_FORMS = {
    ".parquet": "is Parquet, as the copies of RefCOCO on Hugging Face are.",
    ".arrow": "is Arrow, as the copies of RefCOCO on Hugging Face are.",
    ".jsonl": "is JSON Lines, as the copies of RefCOCO for language models are.",
    ".pth": "is a torch file, as TransVG's copies of RefCOCO are.",
    ".json": "has no expressions beside it. If it is your own export, add --expressions "
    "FILE.csv. Or it is one of MDETR's or SeqTR's copies of RefCOCO.",
}


def load_refer(given: PathLike, name: str | None = None, split_by: str | None = None) -> Dataset:
    """`given` is the zip, the dataset's folder, or a folder that holds either."""
    path = user_path(given).resolve()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the dataset's zip or folder.")
    with using(path):
        name, home = _choose(_datasets_in(path), name, path)
        refs = _read_refs(_refs_file(home, name, split_by))
    instances = read_json(home / "instances.json")
    return build_dataset(name, instances, refs, _photos_start(path, home), home)


def save_refer(folder: Path, instances: Record, refs: list[Record], split_by: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / f"refs({split_by}).p", pickle.dumps(refs, protocol=2))
    # Written last: its presence says that the folder is complete.
    write_whole(folder / "instances.json", json.dumps(instances).encode())


def _photos_start(path: Path, home: Entry) -> Path:
    if isinstance(home, Path) and home != path:
        return home.parent
    return path if path.is_dir() else path.parent


def _datasets_in(path: Path) -> dict[str, Entry]:
    if path.suffix.lower() in OTHER_FORMS and path.is_file():
        raise _other_form(path, path.suffix.lower())
    root = open_zip(path) if path.is_file() else path
    if (root / "instances.json").exists():
        return {_spelled(path.stem if path.is_file() else path.name): root}
    found: dict[str, Entry] = {}
    if path.is_dir():
        zips = ((name, z) for name in OFFICIAL_SPLIT_BY for z in in_any_case(path, f"{name}.zip"))
        found |= {name: zipped for name, zipped in zips if zipped.is_file()}
    for depth in range(1, 4):  # unpacking often adds a folder
        homes = [home for home in folders_at(root, depth) if (home / "instances.json").exists()]
        if found := found | {_spelled(home.name): home for home in homes}:
            break
    return found


def _spelled(name: str) -> str:
    """RefCOCOg is refcocog. Any other name keeps its capitals."""
    return name.lower() if name.lower() in OFFICIAL_SPLIT_BY else name


def _other_form(path: object, suffix: str) -> InputError:
    return InputError(
        f"{path} {OTHER_FORMS[suffix]} Those keep only the referred objects, so there would be "
        f"nothing to choose from. {FETCH}"
    )


def _choose(found: dict[str, Entry], name: str | None, path: Path) -> tuple[str, Entry]:
    if not found:
        nearby = (f for depth in range(3) for d in folders_at(path, depth) for f in d.iterdir())
        if other := next((f for f in nearby if Path(f.name).suffix in OTHER_FORMS), None):
            raise _other_form(other, Path(other.name).suffix)
        raise InputError(
            f"No instances.json in {path} or its subfolders. Give the dataset's zip, its folder, "
            f"or the folder that holds it; for a COCO export, add --expressions. {FETCH}"
        )
    official = found.keys() & OFFICIAL_SPLIT_BY
    if name is None:
        name = next(iter(found)) if len(found) == 1 else "refcoco"
    elif not isinstance(name, str):
        require_choice("dataset", name, sorted(found))
    elif (name := _spelled(name)) in OFFICIAL_SPLIT_BY and len(found) == 1 and not official:
        found = {name: next(iter(found.values()))}  # a renamed folder, such as "refcoco (1)"
    if name not in found:
        raise InputError(f"{path} has no dataset {name!r}. It has: {', '.join(sorted(found))}.")
    home = found[name]
    if isinstance(home, Path) and home.is_file():
        return _choose(_datasets_in(home), name, home)
    return name, home


def _refs_file(home: Entry, name: str, split_by: str | None) -> Entry:
    named = (re.fullmatch(r"refs\((.+)\)\.(p|json)", file.name) for file in home.iterdir())
    files = {name[1]: home / name[0] for name in sorted(filter(None, named), key=lambda n: n[2])}
    if not files:
        raise InputError(
            f"{home} has no refs(...).p beside instances.json. Unpack the whole zip, or add "
            f"--expressions for your own. SeqTR's and gRefCOCO's forms do not serve. {FETCH}"
        )
    if "berkeley" in files:
        raise InputError(
            f"{home} is RefCLEF, whose regions and splits the lab cannot read. {FETCH}"
        )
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
    if file.name.endswith(".json"):
        return read_json(file)
    content = io.BytesIO(read_entry(file))
    try:
        return _PlainDataUnpickler(content, encoding="utf-8", errors="replace").load()
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"Refused {file}: {error}. Get a new copy.") from error
