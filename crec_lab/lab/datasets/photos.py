"""Finds and opens a dataset's images."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import IO

import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageOps
from pillow_heif import register_heif_opener

from crec_lab.data.dataset import Dataset, Image
from crec_lab.errors import InputError
from crec_lab.lab.datasets.archives import in_any_case
from crec_lab.lab.support.digests import digest, files_digest

_SUBFOLDERS = (
    "images",
    "train2014",
    "images/train2014",
    "images/mscoco/images/train2014",
    "train2017",
    "images/train2017",
    "images/default",
    ".",
)
# These have each photograph once, and their boxes were drawn on the stored pixels.
_KNOWN = ("scenes", "refcoco", "refcoco+", "refcocog")

_WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)  # of floats, and of sensors

Source = Path | IO[bytes] | PIL.Image.Image

register_heif_opener()


class MissingPhotoError(InputError):
    """Extraction stops at this; the explorers draw the boxes on a blank canvas."""


def find_photo(dataset: Dataset, image: Image) -> Path:
    # Labelling tools often record the path that the image had on their own machine.
    names = (
        image.file_name,
        PureWindowsPath(image.file_name).name,
        f"COCO_train2014_{image.id:0>12}.jpg",
        f"{image.id:0>12}.jpg",
    )
    roots = (dataset.folder, dataset.folder / dataset.name, dataset.folder.parent)
    exact = (root / subfolder for root in roots for subfolder in _SUBFOLDERS)
    inexact = (f for root in roots for name in _SUBFOLDERS[:-1] for f in in_any_case(root, name))
    for folder in chain(exact, inexact):
        for name in names:
            if os.path.isfile(path := folder / name):  # noqa: PTH113
                return path
    raise MissingPhotoError(
        f"Cannot find the image {image.file_name}. Searched {', '.join(_SUBFOLDERS)} under "
        f"{', '.join(map(str, roots))}. Put the images there, or use the features 'labels', "
        "which need none."
    )


def photos_digest(dataset: Dataset, images: Iterable[int]) -> str:
    """A digest of the files, and of which are turned, since that changes their features too."""
    images = list(images)
    files = files_digest([find_photo(dataset, dataset.images[image]) for image in images])
    turned = turned_images(dataset, images)
    return digest(files, turned) if turned else files


def photograph_keys(dataset: Dataset) -> list[str]:
    """Two images have the same key if they have one name, or if their files are copies."""
    keys, files = [image.file_name for image in dataset.images], {}
    for at, image in enumerate(() if dataset.name in _KNOWN else dataset.images):
        with suppress(MissingPhotoError):
            files[at] = find_photo(dataset, image)
    sizes = Counter(file.stat().st_size for file in files.values())
    for at, file in files.items():
        if sizes[file.stat().st_size] > 1:  # copies have the same size
            keys[at] = files_digest([file])
    return keys


def turned_images(dataset: Dataset, images: Iterable[int]) -> list[int]:
    if dataset.name in _KNOWN:
        return []
    return [image for image in images if _is_turned(dataset, dataset.images[image])]


def open_photo(dataset: Dataset, image: Image) -> PIL.Image.Image:
    """The pixels that the boxes were drawn on."""
    path = find_photo(dataset, image)
    with _opened(path) as file:
        is_turned = _is_turned(dataset, image)
        photo = _to_rgb(PIL.ImageOps.exif_transpose(file) if is_turned else file)
    if photo.size != (image.width, image.height):
        raise InputError(
            f"{path} is {photo.width}x{photo.height}, but its boxes were drawn on "
            f"{image.width}x{image.height}. Use the image at its annotated size."
        )
    return photo


def as_displayed(source: Source, name: object) -> PIL.Image.Image:
    """Opens a photograph in RGB, turned as its EXIF orientation says."""
    with _opened(source, name) as file:
        return _to_rgb(PIL.ImageOps.exif_transpose(file))


def displayed_size(path: Path) -> tuple[int, int]:
    orientation, (width, height) = _header(path)
    return (height, width) if orientation in range(5, 9) else (width, height)


def _is_turned(dataset: Dataset, image: Image) -> bool:
    """Label tools show a photograph as its EXIF orientation says, unless the sizes differ."""
    by_size = _turn_by_size(dataset, image)
    if by_size is not None:
        return by_size
    return (
        dataset.name not in _KNOWN
        and _header(find_photo(dataset, image))[0] in range(2, 9)
        and not _tool_ignored_orientation(dataset)
    )


def _turn_by_size(dataset: Dataset, image: Image) -> bool | None:
    """Only a quarter turn of a photograph that is not square shows in the annotated size."""
    orientation, (width, height) = _header(find_photo(dataset, image))
    if orientation not in range(5, 9) or width == height:
        return None
    return (width, height) != (image.width, image.height)


@lru_cache(maxsize=1)
def _tool_ignored_orientation(dataset: Dataset) -> bool:
    evidence = set()
    for image in dataset.images:
        with suppress(InputError):  # it is named when it is needed
            evidence.add(_turn_by_size(dataset, image))
    return evidence - {None} == {False}


def _header(path: Path) -> tuple[int, tuple[int, int]]:
    with _opened(path) as file:
        if file.format == "TIFF":  # Pillow turns these itself
            return 1, file.size
        # PNG's own getexif would decode the pixels.
        return PIL.Image.Image.getexif(file).get(PIL.ExifTags.Base.Orientation, 1), file.size


@contextmanager
def _opened(source: Source, name: object = None) -> Iterator[PIL.Image.Image]:
    """A user's own PIL image is read only when it is used, so it can fail in the same ways."""
    cannot = f"Cannot read the image {name or source}"
    try:
        with warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning):
            is_open = isinstance(source, PIL.Image.Image)
            opened = nullcontext(source) if is_open else PIL.Image.open(source)  # type: ignore[arg-type]
        with opened as file:
            yield file  # type: ignore[misc]
    except InputError:
        raise
    except PIL.Image.DecompressionBombError as error:
        most = 2 * (PIL.Image.MAX_IMAGE_PIXELS or 0) // 10**6
        raise InputError(f"{cannot}: it has over {most} megapixels. Make it smaller.") from error
    except Exception as error:  # a decoder can raise nearly anything
        reason = "not a known format" if isinstance(error, PIL.UnidentifiedImageError) else error
        raise InputError(
            f"{cannot} ({reason}). Get a new copy, or convert it to JPEG or PNG."
        ) from error


def _to_rgb(photo: PIL.Image.Image) -> PIL.Image.Image:
    if photo.mode.startswith(("I", "F")):  # Pillow would clip these to white or black
        photo = PIL.Image.fromarray(to_8_bits(np.asarray(photo)))
    return photo.convert("RGB")


def to_8_bits(values: np.ndarray) -> np.ndarray:
    """White is the smallest usual maximum that no value exceeds, such as 1 or 4,095."""
    if not 0 <= values.min() <= values.max() <= _WHITES[-1]:
        raise ValueError(f"its values are not all between 0 and {_WHITES[-1]:,}")
    white = next(white for white in _WHITES if values.max() <= white)
    return values if values.dtype == np.uint8 else (values * (255 / white)).round().astype(np.uint8)
