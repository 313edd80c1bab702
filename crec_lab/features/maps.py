"""What every source of features gives, and what an extractor must offer."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import PIL.Image

from crec_lab._support.digests import file_behind


class Features(NamedTuple):
    """Frozen appearance, in half precision. A region is a square grid of cells, row by row."""

    low: np.ndarray  # (regions, cells, channels): the paper's P, from ResNet's third stage
    high: np.ndarray  # (regions, cells, channels): the paper's F, from its fourth
    pooled: np.ndarray  # (regions, channels): the mean of F, for a region seen as a neighbour
    whole_image: np.ndarray  # (images, cells, channels): P of the whole image

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps a store's files itself, instead of getting a copy."""
        return _reopen, tuple(file_behind(array) or array for array in self)


def _reopen(*parts: Any) -> Features:
    return Features(*(p if isinstance(p, np.ndarray) else np.load(p, "r") for p in parts))


class Extractor(Protocol):
    identity: dict[str, Any]  # all that the features depend on, for the store's manifest
    caveats: tuple[str, ...]  # what results made with them must say
    grid: int
    channels: tuple[int, int]  # of the low and the high map

    def __call__(self, photo: PIL.Image.Image, xywh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The low and the high map of each box."""
