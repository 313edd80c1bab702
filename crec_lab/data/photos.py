"""Finds and opens a dataset's images."""

from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

import numpy as np
import PIL.Image

from crec_lab._support.digests import files_digest
from crec_lab._support.errors import InputError
from crec_lab.data.dataset import Dataset, Image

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
                if (path := root.joinpath(subfolder, name)).is_file():
                    return path
    raise MissingPhotoError(
        f"Cannot find the image {image.file_name}. Searched {', '.join(_SUBFOLDERS)} under "
        f"{', '.join(map(str, roots))}. Put the images there, or use the features 'labels', "
        "which need none."
    )


def photos_digest(dataset: Dataset, images: Iterable[int]) -> str:
    return files_digest([find_photo(dataset, dataset.images[image]) for image in images])


def open_photo(dataset: Dataset, image: Image) -> PIL.Image.Image:
    path = find_photo(dataset, image)
    try:
        with PIL.Image.open(path) as file:
            photo = _to_rgb(file)
    except (OSError, PIL.Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {path} ({error}). Get a new copy.") from error
    if photo.size != (image.width, image.height):
        raise InputError(
            f"{path} is {photo.width}x{photo.height}, but its boxes were drawn on "
            f"{image.width}x{image.height}. Use the image at its annotated size."
        )
    return photo


def _to_rgb(photo: PIL.Image.Image) -> PIL.Image.Image:
    if photo.mode.startswith("I;16"):  # Pillow would clip these to white
        photo = PIL.Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    return photo.convert("RGB")
