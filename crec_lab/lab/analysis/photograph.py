"""A user's photograph, and the candidates in it."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Image
from crec_lab.errors import InputError
from crec_lab.lab.datasets.box_formats import is_box, require_pixel_boxes
from crec_lab.lab.datasets.photos import as_displayed, to_8_bits
from crec_lab.lab.features.detr import SHORT_SIDE, Found, hub_detector
from crec_lab.lab.features.hub import model_digest
from crec_lab.lab.support.digests import digest
from crec_lab.lab.support.files import FileError, lock, using, write_whole
from crec_lab.lab.support.limits import CANDIDATES_PER_IMAGE
from crec_lab.lab.support.places import PathLike, cache_folder, user_path

ImageLike = PathLike | PIL.Image.Image | np.ndarray


class Candidate(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    category: str


@dataclass(frozen=True, eq=False)
class Photograph:
    pixels: PIL.Image.Image  # RGB, as displayed
    name: str

    def __hash__(self) -> int:
        return hash(self.content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Photograph) and other.content == self.content

    @cached_property
    def content(self) -> str:
        return digest(self.pixels.size, hashlib.sha256(self.pixels.tobytes()).hexdigest())

    @cached_property
    def small(self) -> PIL.Image.Image:
        """For figures, which would otherwise shrink twelve million pixels each time."""
        return self.pixels.reduce(max(1, max(self.pixels.size) // 800))

    @property
    def record(self) -> Image:
        return Image(0, self.name, *self.pixels.size)


def read_photograph(image: ImageLike | Photograph) -> Photograph:
    if isinstance(image, Photograph):
        return image
    if hasattr(image, "shape"):
        image = _from_array(np.asarray(image))
    if isinstance(image, PIL.Image.Image):
        return Photograph(as_displayed(image, "given"), "the image")
    path = user_path(image).resolve()
    with using(path):
        return _read(path, path.stat().st_mtime_ns, path.stat().st_size)


@lru_cache(maxsize=2)
def _read(path: Path, *_version: int) -> Photograph:
    return Photograph(as_displayed(path, path), path.name)


def _from_array(array: np.ndarray) -> PIL.Image.Image:
    array = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    has_shape = array.size and (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4)))
    if has_shape and array.dtype.kind in "buif":
        with suppress(ValueError):
            return PIL.Image.fromarray(to_8_bits(array))
    raise InputError(
        "An image must be an array (height, width, 3) of values from 0 to 255, or from 0 to 1; "
        f"got the shape {array.shape} of {array.dtype}."
    )


def given_candidates(boxes: Iterable[Any], photograph: Photograph) -> tuple[Candidate, ...]:
    try:
        found = [Candidate(*map(float, box), name) for *box, name in boxes]  # type: ignore[call-arg,arg-type]
        well_formed = all(is_box(c[:4]) and isinstance(c.category, str) for c in found)
    except (TypeError, ValueError, OverflowError):
        well_formed = False
    if not well_formed or len(found) > CANDIDATES_PER_IMAGE:
        raise InputError(
            f"Give at most {CANDIDATES_PER_IMAGE} boxes, each as (x, y, width, height, category "
            "name), with a width and a height of 0 or more."
        )
    if found:
        rows = Boxes.from_rows([(0, 0, list(candidate[:4])) for candidate in found])
        require_pixel_boxes(photograph.name, rows, [photograph.record])
    return tuple(found)


def detect(photograph: Photograph, detector: str) -> list[Found]:
    """The boxes are kept in the cache, so that a later command need not load the detector."""
    key = digest(photograph.content, detector, model_digest(detector), SHORT_SIDE)[:24]
    file = cache_folder() / "detections" / "photographs" / f"{key}.json"
    with suppress(OSError, ValueError):
        return json.loads(file.read_bytes())
    found = hub_detector(detector)(photograph.pixels)
    with suppress(FileError), lock(file.parent):  # a shared cache may be read-only
        write_whole(file, json.dumps(found).encode())
    return found
