"""Extracted features on disk: four memory-mapped .npy files and a manifest."""

import hashlib
import json
import logging
import math
import os
import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.lib.format import open_memmap
from tqdm.auto import tqdm

from crec_lab._support.errors import InputError
from crec_lab._support.files import cache_folder, damaged, make_once, read_record, write_record
from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Dataset
from crec_lab.data.photos import find_photo, open_photo
from crec_lab.features.maps import Extractor, Features

FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 5.0

log = logging.getLogger(__name__)


def stored_features(dataset: Dataset, boxes: Boxes, source: str, extractor: Extractor) -> Features:
    """Opens the store for exactly these inputs, after extracting whatever it lacks."""
    identity = {
        "extractor": extractor.identity,
        "dataset": {"name": dataset.name, "fingerprint": dataset.fingerprint},
        "boxes": {"source": source, "fingerprint": boxes.fingerprint},
    }
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
    folder = cache_folder() / "features" / key
    images = np.unique(boxes.image).tolist()
    manifest = folder / "manifest.json"

    def is_done() -> bool:
        return manifest.exists() and read_record(manifest, FORMAT_VERSION)["images_done"] == len(
            images
        )

    def extract() -> None:
        if not manifest.exists():
            for image in images:  # a missing image is named now, not hours from now
                find_photo(dataset, dataset.images[image])
            _create(folder, identity, _shapes(dataset, boxes, extractor), len(images))
        _extract(folder, read_record(manifest, FORMAT_VERSION), dataset, boxes, images, extractor)

    make_once(folder, is_done, extract)
    return open_store(folder)


def open_store(folder: Path) -> Features:
    manifest = read_record(folder / "manifest.json", FORMAT_VERSION)
    if manifest["images_done"] < manifest["images"]:
        raise InputError(f"The features in {folder} are unfinished. Run the extraction again.")
    return _map(folder)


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


def _require_room(folder: Path, size: float) -> None:
    if size > (free := shutil.disk_usage(folder).free):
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
    _require_room(folder, size * (1 - done / len(images)))
    log.info("Features of %d regions in %d images take %s.", len(boxes), len(images), _human(size))
    arrays = _map(folder)._asdict()
    saved_at = time.monotonic()
    with ExitStack() as stack:
        # Plain writes keep memory flat, and a full disk raises where a memory map would crash.
        files = {name: stack.enter_context((folder / f"{name}.npy").open("r+b")) for name in arrays}
        bar = tqdm(images[done:], "Extracting", len(images), False, initial=done, disable=None)
        for count, image in enumerate(stack.enter_context(bar), start=done + 1):
            regions = boxes.of_image(image)
            features = _of_image(
                open_photo(dataset, dataset.images[image]), boxes.xywh[regions], extractor
            )
            for name, rows in features._asdict().items():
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


def _of_image(photo: PIL.Image.Image, xywh: np.ndarray, extractor: Extractor) -> Features:
    low, high = extractor(photo, np.vstack([xywh, [0, 0, *photo.size]]))
    return Features(low[:-1], high[:-1], high[:-1].mean(axis=1), low[-1:])


def _map(folder: Path) -> Features:
    arrays = []
    for name in Features._fields:
        try:
            arrays.append(np.load(folder / f"{name}.npy", mmap_mode="r"))
        except (ValueError, EOFError, FileNotFoundError) as error:
            raise damaged(folder / f"{name}.npy") from error
    return Features(*arrays)


def _human(size: float) -> str:
    return tqdm.format_sizeof(size, "B")
