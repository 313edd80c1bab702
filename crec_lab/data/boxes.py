"""Boxes, as COCO writes them: left, top, width and height, in pixels."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Boxes:
    """The regions of many images, ordered by image and then by category.

    In that order an image's regions, and those of one category within it, are one slice.
    """

    image: np.ndarray  # (regions,)
    category: np.ndarray  # (regions,)
    xywh: np.ndarray  # (regions, 4)

    @classmethod
    def from_rows(cls, rows: list[tuple[int, int, list[float]]]) -> "Boxes":
        """Takes (image, category, box) rows that are in order already."""
        return cls(
            np.array([row[0] for row in rows], dtype=np.int64),
            np.array([row[1] for row in rows], dtype=np.int64),
            np.array([row[2] for row in rows], dtype=np.float32).reshape(-1, 4),
        )

    def __len__(self) -> int:
        return len(self.image)

    def of_image(self, image: int) -> slice:
        start, stop = self.image.searchsorted([image, image + 1])
        return slice(int(start), int(stop))

    def count_in(self, images: np.ndarray) -> np.ndarray:
        return self.image.searchsorted(images, side="right") - self.image.searchsorted(images)

    def place_in_image(self, regions: np.ndarray) -> np.ndarray:
        return regions - self.image.searchsorted(self.image[regions])

    def in_images(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All regions of the images, and for each the position of its image in `images`."""
        starts, counts = self.image.searchsorted(images), self.count_in(images)
        owner = np.repeat(np.arange(len(images)), counts)
        return np.arange(len(owner)) + (starts - counts.cumsum() + counts)[owner], owner

    @cached_property
    def fingerprint(self) -> str:
        content = self.image.tobytes() + self.category.tobytes() + self.xywh.tobytes()
        return hashlib.sha256(content).hexdigest()


def crop_corners(xywh: np.ndarray) -> list[tuple[float, float, float, float]]:
    """Each box as left, top, right and bottom, in whole pixels and at least one pixel wide."""
    return [(x, y, x + max(w, 1), y + max(h, 1)) for x, y, w, h in xywh.round().tolist()]


def iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Eq. 7: intersection over union of boxes of shape (..., 4), which broadcast."""
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    top_left = np.maximum(a[..., :2], b[..., :2])
    bottom_right = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    intersection = (bottom_right - top_left).clip(min=0).prod(-1)
    union = a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - intersection
    return intersection / np.where(union > 0, union, 1)
