"""Features from a function that the user wrote."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import PIL.Image
import torch

from crec_lab.errors import InputError
from crec_lab.lab.support.digests import digest
from crec_lab.lab.support.user_code import text_of

FeatureFunction = Callable[[PIL.Image.Image, np.ndarray], Any]
CONTRACT = (
    "A feature function gives a row for each box: an array of shape (boxes, channels) or "
    "(boxes, cells, channels), with a square number of cells, or a pair (low, high) of them."
)


class FunctionExtractor:
    caveats: tuple[str, ...] = ()

    def __init__(self, function: FeatureFunction) -> None:
        self.function = function
        name, text = getattr(function, "__name__", "your_function"), text_of(function)
        self.identity = {"name": "function", "function": name, "text": digest(text)}
        blank, whole = PIL.Image.new("RGB", (64, 64), "grey"), [[0.0, 0, 64, 64]] * 2
        low, high = self._maps(blank, np.array(whole))
        self.grid, self.channels = math.isqrt(low.shape[1]), (low.shape[2], high.shape[2])

    def __call__(self, photo: PIL.Image.Image, xywh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = self._maps(photo, xywh)
        if (low.shape[1], low.shape[2], high.shape[2]) != (self.grid**2, *self.channels):
            raise InputError(f"{CONTRACT} Yours changes its shape from image to image.")
        return low, high

    @torch.no_grad()
    def _maps(self, photo: PIL.Image.Image, xywh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        result = self.function(photo, xywh)
        maps = [_as_array(m) for m in (result if isinstance(result, tuple) else (result, result))]
        shapes = [part.shape for part in maps]
        maps = [part[:, None] if part.ndim == 2 else part for part in maps]
        cells = math.isqrt(maps[0].shape[1]) ** 2 if maps[0].ndim == 3 else 0
        if len(maps) != 2 or any(m.ndim != 3 or m.shape[:2] != (len(xywh), cells) for m in maps):
            raise InputError(f"{CONTRACT} For {len(xywh)} boxes, yours gave the shape {shapes[0]}.")
        return maps[0], maps[1]


def _as_array(values: Any) -> np.ndarray:
    return np.asarray(values.float().cpu() if torch.is_tensor(values) else values, np.float32)
