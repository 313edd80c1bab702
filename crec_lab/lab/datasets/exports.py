"""Reads a labelling tool's COCO export as it was downloaded: a JSON file, a folder or a zip."""

import os
import re
import shutil
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

from crec_lab.errors import InputError
from crec_lab.lab.datasets.annotations import Record, as_coco
from crec_lab.lab.datasets.archives import (
    HIDDEN,
    UNPACKING_ERRORS,
    folders_at,
    in_any_case,
    open_zip,
    read_json,
)
from crec_lab.lab.datasets.box_formats import box_around_rotated
from crec_lab.lab.datasets.expression_table import SPLIT_NAMES
from crec_lab.lab.datasets.photos import displayed_size
from crec_lab.lab.support.files import file_hash, make_once, rename, using
from crec_lab.lab.support.limits import FILE_BYTES
from crec_lab.lab.support.places import cache_folder

# Roboflow's name, CVAT's, Label Studio's and FiftyOne's.
USUAL_NAMES = ("_annotations.coco.json", "instances*.json", "result.json", "labels.json")


class Part(NamedTuple):
    """One JSON file. Some tools write one for each split, and start its ids again."""

    file: Path
    split: str  # empty if neither its folder nor its name says
    instances: Record


def read_export(path: Path) -> tuple[Path, list[Part]]:
    """The folder that the images' names start from, and the parts."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a COCO export: its JSON, folder or zip.")
    with using(path):
        path = _unpacked(path) if path.suffix.lower() == ".zip" and path.is_file() else path
        folder, files = (path, _json_files(path)) if path.is_dir() else (path.parent, [path])
        return folder, [_part(file, folder) for file in files]


def as_id(value: object) -> int | str:
    """Some tools write the id 11 as 11.0 or "11"."""
    text = str(value).removesuffix(".0")
    return int(text) if re.fullmatch(r"-?\d{1,40}", text) else str(value)


def _unpacked(path: Path) -> Path:
    too_large = InputError(
        f"{path} holds over {FILE_BYTES / 1e9:g} GB. Unpack it, and give the folder."
    )
    if path.stat().st_size > FILE_BYTES:
        raise too_large
    archive, folder = open_zip(path).root, cache_folder() / "exports" / file_hash(path)[:16]
    if sum(member.file_size for member in archive.infolist()) > FILE_BYTES:
        raise too_large

    def unpack() -> None:
        shutil.rmtree(folder / "unpacking", ignore_errors=True)
        try:
            archive.extractall(folder / "unpacking")
        except UNPACKING_ERRORS as error:
            raise InputError(f"Cannot unpack {path} ({error}). Download it again.") from error
        (folder / "unpacking").mkdir(exist_ok=True)
        rename(folder / "unpacking", folder / "files")

    make_once(folder, (folder / "files").exists, unpack)
    return folder / "files"


def _json_files(folder: Path) -> list[Path]:
    if (folder / "instances.json").is_file():
        return [folder / "instances.json"]
    for depth in range(4):
        homes = [Path(str(home)) for home in folders_at(folder, depth)]
        found = sorted(f for home in homes for name in USUAL_NAMES for f in home.glob(name))
        if found := [file for file in found if not HIDDEN.match(file.name)]:
            return found
    raise InputError(
        f"{folder} holds none of {', '.join(USUAL_NAMES)}. Export your labels in the COCO format, "
        "or give the JSON file itself."
    )


def _part(file: Path, folder: Path) -> Part:
    instances, subset = read_json(file), file.stem.removeprefix("instances_")
    with as_coco(file):
        for kind in ("images", "annotations", "categories"):
            keys = ["id", "image_id", "category_id"] if kind == "annotations" else ["id"]
            for record in instances[kind]:
                for key in keys:
                    record[key] = as_id(record[key])
        names = [str(image["file_name"]) for image in instances["images"]]
    home, above = file.parent, file.parent.parent
    places = [*in_any_case(home, "images"), home, *in_any_case(home, "data")]
    if subset.strip("."):
        places += in_any_case(above, f"images/{subset}") + in_any_case(above, subset)
    annotated = {item["image_id"] for item in instances["annotations"]}
    for image, name in zip(instances["images"], names, strict=True):
        image["file_name"] = _located(name, places, folder)
        photo, has_size = folder / image["file_name"], image.get("width") and image.get("height")
        if not has_size and image["id"] in annotated and os.path.isfile(photo):  # noqa: PTH113
            image["width"], image["height"] = displayed_size(photo)
    images = {image["id"]: image for image in instances["images"]}
    for item in instances["annotations"]:
        attributes = item.get("attributes")
        if isinstance(attributes, dict) and attributes.get("rotation"):  # as CVAT writes it
            item["bbox"] = box_around_rotated(item, images.get(item["image_id"], {}), file)
    said = (re.sub(r"\d", "", word.lower()) for word in (subset, home.name))
    return Part(file, next((SPLIT_NAMES[w] for w in said if w in SPLIT_NAMES), ""), instances)


def _located(name: str, places: list[Path], folder: Path) -> str:
    """Tools record the path or address that the image had on their own machine."""
    spellings = [normalize("NFC", name), normalize("NFD", name), unquote(name)]
    paths = [PureWindowsPath(spelling) for spelling in dict.fromkeys([name, *spellings])]
    for short in [path.as_posix() for path in paths] + [path.name for path in paths]:
        for file in (place / short for place in places):
            if len(short) < 256 and file.is_file():
                return (
                    file.relative_to(folder).as_posix()
                    if file.is_relative_to(folder)
                    else str(file)
                )
    return name
