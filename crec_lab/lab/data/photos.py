"""Finds and opens a dataset's images."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import IO

import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageOps
from pillow_heif import register_heif_opener

from crec_lab.data.dataset import Dataset, Image
from crec_lab.errors import InputError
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
# The scenes have no EXIF, and COCO's boxes were drawn on the stored pixels.
_NEVER_TURNED = ("scenes", "refcoco", "refcoco+", "refcocog")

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
    for root in roots:
        for subfolder in _SUBFOLDERS:
            for name in names:
                path = root.joinpath(subfolder, name)
                if os.path.isfile(path):  # noqa: PTH113
                    return path
    raise MissingPhotoError(
        f"Cannot find the image {image.file_name}. Searched {', '.join(_SUBFOLDERS)} under "
        f"{', '.join(map(str, roots))}. Put the images there, or use the features 'labels', "
        "which need none."
    )


def photos_digest(dataset: Dataset, images: Iterable[int]) -> str:
    """Of the files, and of which are turned, since that changes their features too."""
    images = list(images)
    files = files_digest([find_photo(dataset, dataset.images[image]) for image in images])
    turned = turned_images(dataset, images)
    return digest(files, turned) if turned else files


def turned_images(dataset: Dataset, images: Iterable[int]) -> list[int]:
    if dataset.name in _NEVER_TURNED:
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


def as_displayed(source: Path | IO[bytes] | PIL.Image.Image, name: object) -> PIL.Image.Image:
    """A photograph that has no annotations to say otherwise."""
    if isinstance(source, PIL.Image.Image):
        return _to_rgb(PIL.ImageOps.exif_transpose(source))
    with _opened(source, name) as file:
        return as_displayed(file, name)


def _is_turned(dataset: Dataset, image: Image) -> bool:
    """Label tools show a photograph as its EXIF orientation says, unless the sizes deny it."""
    by_size = _turn_by_size(dataset, image)
    if by_size is not None:
        return by_size
    return (
        dataset.name not in _NEVER_TURNED
        and _header(dataset, image)[0] in range(2, 9)
        and not _tool_ignored_orientation(dataset)
    )


def _turn_by_size(dataset: Dataset, image: Image) -> bool | None:
    """Only a quarter turn of a photograph that is not square shows in the annotated size."""
    orientation, (width, height) = _header(dataset, image)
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


def _header(dataset: Dataset, image: Image) -> tuple[int, tuple[int, int]]:
    with _opened(find_photo(dataset, image)) as file:
        if file.format == "TIFF":  # Pillow turns these itself
            return 1, file.size
        # PNG's own getexif would decode the pixels.
        return PIL.Image.Image.getexif(file).get(PIL.ExifTags.Base.Orientation, 1), file.size


@contextmanager
def _opened(source: Path | IO[bytes], name: object = None) -> Iterator[PIL.Image.Image]:
    try:
        with PIL.Image.open(source) as file:
            yield file
    except InputError:
        raise
    except Exception as error:  # a decoder can raise nearly anything
        raise InputError(
            f"Cannot read the image {name or source} ({error}). "
            "Get a new copy, or convert it to JPEG or PNG."
        ) from error


def _to_rgb(photo: PIL.Image.Image) -> PIL.Image.Image:
    if photo.mode.startswith("I;16"):  # Pillow would clip these to white
        photo = PIL.Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    return photo.convert("RGB")
