"""Extracted features on disk: four memory-mapped .npy files and a manifest."""

import logging
import math
import os
import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.lib.format import open_memmap

from crec_lab.benchmark import Features
from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Dataset
from crec_lab.errors import InputError
from crec_lab.lab.datasets.photos import MissingPhotoError, open_photo, photos_digest
from crec_lab.lab.features import Extractor
from crec_lab.lab.features.on_demand import OnDemand
from crec_lab.lab.migrations import doubtful_images, upgrade_manifest
from crec_lab.lab.support.bars import Bar
from crec_lab.lab.support.digests import array_digest, digest, file_behind
from crec_lab.lab.support.files import make_once
from crec_lab.lab.support.places import cache_folder
from crec_lab.lab.support.records import damaged, missing, prepared, read_record, write_record

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
SECONDS_BETWEEN_SAVES = 5.0
SPOT_CHECKS = 32  # images

log = logging.getLogger(__name__)


class StoredFeatures(Features):
    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps a store's files itself, instead of getting a copy."""
        return _reopen, tuple(file_behind(array) or array for array in self)


def _reopen(*parts: Any) -> Features:
    return StoredFeatures(*(p if isinstance(p, np.ndarray) else np.load(p, "r") for p in parts))


def stored_features(dataset: Dataset, boxes: Boxes, extractor: OnDemand) -> Features:
    """Opens the store for exactly these inputs, after extracting whatever it lacks.

    The expressions are no input, so datasets with the same images and boxes share a store.
    """
    images, shapes = np.unique(boxes.image).tolist(), _shapes(dataset, boxes, extractor)
    inputs: dict[str, Any] = {
        "name": extractor.identity["name"],
        "extractor": extractor.identity,
        "model": extractor.files,
        "boxes": boxes.fingerprint,
        "bytes": sum(2 * math.prod(shape) for shape in shapes.values()),
    }
    is_function = inputs["name"] == "function"  # which may read more than its text shows
    try:
        inputs["photos"] = photos_digest(dataset, images)
    except MissingPhotoError:
        stores = _stores_that_fit(inputs)
        kinds = {f if is_function else m["inputs"].get("photos") for f, m in stores.items()}
        if len(kinds) != 1:  # without the images, there is no telling which store is theirs
            raise
        return open_store(next(iter(stores)))

    for folder, manifest in _stores_that_fit(inputs).items():
        is_known = manifest["inputs"] == inputs
        if (is_known and not is_function) or _agrees(folder, dataset, boxes, extractor.load()):
            if not is_known:
                with suppress(OSError):  # in a read-only cache, it is checked each time
                    _save_manifest(folder, manifest | {"inputs": inputs})
            break
    else:
        folder = cache_folder() / "features" / digest(inputs)[:16]
        while is_function and (folder / MANIFEST).exists():
            folder = folder.with_name(digest(folder.name)[:16])

    def extract() -> None:
        if not (folder / MANIFEST).exists():
            _create(folder, inputs, shapes, len(images))
        _extract(folder, dataset, boxes, images, extractor.load())

    make_once(folder, lambda: (folder / MANIFEST).exists() and _is_done(_manifest(folder)), extract)
    return open_store(folder)


def open_store(folder: Path) -> Features:
    manifest = _manifest(folder)
    if not _is_done(manifest):
        raise InputError(f"The features in {folder} are unfinished. Run the extraction again.")
    features = _map(folder)
    for name, expected in manifest.get("digests", {}).items():
        if array_digest(getattr(features, name)) != expected:
            raise damaged(folder / f"{name}.npy")
    return features


def _manifest(folder: Path) -> dict[str, Any]:
    return upgrade_manifest(read_record(folder / MANIFEST, FORMAT_VERSION))


def _save_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    if _is_done(manifest):
        arrays = _map(folder)._asdict()
        manifest = manifest | {"digests": {name: array_digest(arrays[name]) for name in arrays}}
    write_record(folder / MANIFEST, manifest, FORMAT_VERSION)


def _is_done(manifest: dict[str, Any]) -> bool:
    return manifest["images_done"] == manifest["images"]


def _stores_that_fit(inputs: dict[str, Any]) -> dict[Path, dict[str, Any]]:
    """The manifests that contradict none of the `inputs`. Those that say the most come first."""
    found, own = {}, cache_folder() / "features"
    for home in filter(None, (prepared("features"), own)):
        for folder in sorted(file.parent for file in home.glob(f"*/{MANIFEST}")):
            with suppress(InputError, KeyError):  # a damaged one is named if it is needed
                manifest = _manifest(folder)
                fits = all(inputs.get(key, old) == old for key, old in manifest["inputs"].items())
                if fits and (home == own or _is_done(manifest)):
                    found[folder] = manifest
    return dict(sorted(found.items(), key=lambda store: -len(store[1]["inputs"])))


def _agrees(folder: Path, dataset: Dataset, boxes: Boxes, extractor: Extractor) -> bool:
    """Whether some images get the stored features again."""
    manifest, stored = _manifest(folder), _map(folder)
    done = np.unique(boxes.image)[: manifest["images_done"]].tolist()
    doubtful = doubtful_images(folder, manifest["inputs"], dataset, done)
    # A pretrained network rounds differently on another processor.
    tolerance = 0.001 if extractor.identity["name"] == "function" else 0.02
    for image in {*done[:: len(done) // SPOT_CHECKS + 1], *doubtful}:
        fresh, rows = _of_image(dataset, boxes, image, extractor), boxes.of_image(image)
        for now, then in ((fresh.low, stored.low[rows]), (fresh.high, stored.high[rows])):
            if now.shape != then.shape or abs(now - then).max() > tolerance * abs(now).max():
                return False
    return True


def _shapes(dataset: Dataset, boxes: Boxes, extractor: OnDemand) -> dict[str, tuple[int, ...]]:
    cells, (low, high) = extractor.grid**2, extractor.channels
    return {
        "low": (len(boxes), cells, low),
        "high": (len(boxes), cells, high),
        "pooled": (len(boxes), high),
        "whole_image": (len(dataset.images), cells, low),
    }


def _create(
    folder: Path, inputs: dict[str, Any], shapes: dict[str, tuple[int, ...]], images: int
) -> None:
    _require_room(folder, inputs["bytes"])
    for name, shape in shapes.items():
        open_memmap(folder / f"{name}.npy", "w+", np.float16, shape)
    _save_manifest(folder, {"inputs": inputs, "images": images, "images_done": 0})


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
    folder: Path, dataset: Dataset, boxes: Boxes, images: list[int], extractor: Extractor
) -> None:
    manifest = _manifest(folder)
    done, size = manifest["images_done"], manifest["inputs"]["bytes"]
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
                _save_manifest(folder, manifest | {"images_done": count})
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
        except FileNotFoundError as error:
            raise missing(folder / f"{name}.npy") from error
        except Exception as error:  # NumPy raises many kinds for a broken header
            raise damaged(folder / f"{name}.npy") from error
    return StoredFeatures(*arrays)


def _human(size: float) -> str:
    return Bar.format_sizeof(size, "B")
