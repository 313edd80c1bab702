"""Extracted features on disk: four memory-mapped .npy files and a manifest."""

import hashlib
import json
import logging
import math
import os
import shutil
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import PIL.Image
from numpy.lib.format import open_memmap

from crec_lab.benchmark import Features
from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Dataset
from crec_lab.errors import InputError
from crec_lab.lab.datasets.photos import (
    MissingPhotoError,
    open_photo,
    photos_digest,
)
from crec_lab.lab.features.function import FunctionExtractor
from crec_lab.lab.migrations import upgrade_store
from crec_lab.lab.support.bars import Bar
from crec_lab.lab.support.digests import file_behind
from crec_lab.lab.support.files import make_once
from crec_lab.lab.support.places import cache_folder
from crec_lab.lab.support.records import damaged, prepared, read_record, write_record

FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 5.0

log = logging.getLogger(__name__)


class Extractor(Protocol):
    identity: dict[str, Any]  # all that the features depend on, for the store's manifest
    caveats: tuple[str, ...]  # what results made with them must say
    grid: int
    channels: tuple[int, int]  # of the low and the high map

    def __call__(self, photo: PIL.Image.Image, xywh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The low and the high map of each box."""


class StoredFeatures(Features):
    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps a store's files itself, instead of getting a copy."""
        return _reopen, tuple(file_behind(array) or array for array in self)


def _reopen(*parts: Any) -> Features:
    return StoredFeatures(*(p if isinstance(p, np.ndarray) else np.load(p, "r") for p in parts))


def stored_features(dataset: Dataset, boxes: Boxes, source: str, extractor: Extractor) -> Features:
    """Opens the store for exactly these inputs, after extracting whatever it lacks."""
    identity: dict[str, Any] = {
        "extractor": extractor.identity,
        "dataset": {"name": dataset.name, "fingerprint": dataset.fingerprint},
        "boxes": {"source": source, "fingerprint": boxes.fingerprint},
    }
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
    images = np.unique(boxes.image).tolist()
    inputs = {}  # what the key leaves out, since the first stores did not record it
    if isinstance(extractor, FunctionExtractor):
        inputs["function"] = extractor.function_digest
    stores = {folder: record for folder, record in _stores(key).items() if _may_be(record, inputs)}
    try:
        inputs["photos"] = photos_digest(dataset, images)
    except MissingPhotoError:
        if len(stores) != 1:  # without the images, there is no telling which store is theirs
            raise
        return open_store(*stores)
    entry = Path("features", "-".join([key, *(value[:8] for value in inputs.values())]))
    ready = prepared(entry / "manifest.json")
    if ready and _images_done(ready.parent) == len(images):
        return open_store(ready.parent)
    folder = cache_folder() / entry
    again = partial(_of_image, dataset, boxes, extractor=extractor)
    for store, record in stores.items():
        lacks_digests = not inputs.keys() <= record.keys()
        if lacks_digests and folder not in stores and _may_be(record, inputs):
            file = store / "manifest.json"
            record = upgrade_store(file, inputs, _map(store), dataset, boxes, again)
        if inputs.items() <= record.items():
            folder = store
    manifest = folder / "manifest.json"

    def extract() -> None:
        if not manifest.exists():
            _create(folder, identity | inputs, _shapes(dataset, boxes, extractor), len(images))
        _extract(folder, read_record(manifest, FORMAT_VERSION), dataset, boxes, images, extractor)

    make_once(folder, lambda: manifest.exists() and _images_done(folder) == len(images), extract)
    return open_store(folder)


def open_store(folder: Path) -> Features:
    manifest = read_record(folder / "manifest.json", FORMAT_VERSION)
    if manifest["images_done"] < manifest["images"]:
        raise InputError(f"The features in {folder} are unfinished. Run the extraction again.")
    return _map(folder)


def extract_to_memory(dataset: Dataset, boxes: Boxes, extractor: Extractor) -> Features:
    shapes = _shapes(dataset, boxes, extractor).values()
    arrays = Features(*(np.zeros(shape, np.float16) for shape in shapes))
    for image in Bar(np.unique(boxes.image).tolist(), "Extracting", leave=False, disable=None):
        rows = boxes.of_image(image)
        found = _of_image(dataset, boxes, image, extractor)
        arrays.low[rows], arrays.high[rows], arrays.pooled[rows], arrays.whole_image[image] = found
    return arrays


def _images_done(folder: Path) -> int:
    return read_record(folder / "manifest.json", FORMAT_VERSION)["images_done"]


def _stores(key: str) -> dict[Path, dict[str, Any]]:
    """The stores of these annotations and this extractor, one for each set of images."""
    manifests = sorted((cache_folder() / "features").glob(f"{key}*/manifest.json"))
    return {file.parent: read_record(file, FORMAT_VERSION) for file in manifests}


def _may_be(record: dict[str, Any], inputs: dict[str, str]) -> bool:
    return all(record.get(name, value) == value for name, value in inputs.items())


def _shapes(dataset: Dataset, boxes: Boxes, extractor: Extractor) -> dict[str, tuple[int, ...]]:
    cells, (low, high) = extractor.grid**2, extractor.channels
    return {
        "low": (len(boxes), cells, low),
        "high": (len(boxes), cells, high),
        "pooled": (len(boxes), high),
        "whole_image": (len(dataset.images), cells, low),
    }


def _create(
    folder: Path, identity: dict[str, Any], shapes: dict[str, tuple[int, ...]], images: int
) -> None:
    size = sum(2 * math.prod(shape) for shape in shapes.values())
    _require_room(folder, size)
    for name, shape in shapes.items():
        open_memmap(folder / f"{name}.npy", "w+", np.float16, shape)
    manifest = {**identity, "bytes": size, "images": images, "images_done": 0}
    write_record(folder / "manifest.json", manifest, FORMAT_VERSION)


def _unallocated(file: Path) -> int:
    """The holes of a sparse file. On Windows, a file takes all its room at once."""
    found = file.stat()
    return max(0, found.st_size - 512 * getattr(found, "st_blocks", found.st_size))


def _require_room(folder: Path, size: float) -> None:
    free = shutil.disk_usage(folder).free
    if size > free:
        raise InputError(
            f"The features need {_human(size)}, but {folder.parent} has {_human(free)} free. "
            "Choose a coarser grid (--grid 2 takes a tenth of --grid 7), or set "
            "CREC_LAB_CACHE to a folder on a larger disk."
        )


def _extract(
    folder: Path,
    manifest: dict[str, Any],
    dataset: Dataset,
    boxes: Boxes,
    images: list[int],
    extractor: Extractor,
) -> None:
    done, size = manifest["images_done"], manifest["bytes"]
    _require_room(folder, sum(map(_unallocated, folder.glob("*.npy"))))
    log.info("Features of %d regions in %d images take %s.", len(boxes), len(images), _human(size))
    arrays = _map(folder)._asdict()
    saved_at = time.monotonic()
    with ExitStack() as stack:
        # Plain writes keep memory flat, and a full disk raises where a memory map would crash.
        files = {name: stack.enter_context((folder / f"{name}.npy").open("r+b")) for name in arrays}
        bar = Bar(images[done:], "Extracting", len(images), False, initial=done, disable=None)
        for count, image in enumerate(stack.enter_context(bar), start=done + 1):
            regions = boxes.of_image(image)
            for name, rows in _of_image(dataset, boxes, image, extractor)._asdict().items():
                first_row = image if name == "whole_image" else regions.start
                files[name].seek(arrays[name].offset + first_row * arrays[name].strides[0])
                files[name].write(rows.astype(np.float16).tobytes())
            if count == len(images) or time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                for file in files.values():
                    file.flush()
                    os.fsync(file.fileno())
                write_record(
                    folder / "manifest.json", manifest | {"images_done": count}, FORMAT_VERSION
                )
                saved_at = time.monotonic()


def _of_image(dataset: Dataset, boxes: Boxes, image: int, extractor: Extractor) -> Features:
    record = dataset.images[image]
    photo, xywh = open_photo(dataset, record), boxes.xywh[boxes.of_image(image)]
    return features_of(photo, xywh, extractor, record.file_name)


def features_of(
    photo: PIL.Image.Image, xywh: np.ndarray, extractor: Extractor, name: str
) -> Features:
    low, high = extractor(photo, np.vstack([xywh, [0, 0, *photo.size]]))
    if not all((abs(part) <= np.finfo(np.float16).max).all() for part in (low, high)):
        raise InputError(
            f"The features of {name} are not finite, or overflow half "
            "precision at 65,504. Scale them down, or use weights made for this pixel scale."
        )
    return Features(low[:-1], high[:-1], high[:-1].mean(axis=1), low[-1:])


def _map(folder: Path) -> Features:
    arrays = []
    for name in Features._fields:
        try:
            arrays.append(np.load(folder / f"{name}.npy", mmap_mode="r"))
        except (ValueError, EOFError, FileNotFoundError) as error:
            raise damaged(folder / f"{name}.npy") from error
    return StoredFeatures(*arrays)


def _human(size: float) -> str:
    return Bar.format_sizeof(size, "B")
