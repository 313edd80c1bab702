"""Features with no network: a small copy of the crop, cut into cells."""

from typing import Any

import numpy as np
import PIL.Image

from crec_lab.data.boxes import crop_corners

COLOUR_PIXELS, SHAPE_PIXELS = 2, 6  # along one side of a cell


class PixelExtractor:
    """The low map holds a cell's colours, the high map its pattern of light and dark."""

    caveats: tuple[str, ...] = ()
    channels = (3 * COLOUR_PIXELS**2, SHAPE_PIXELS**2)

    def __init__(self, grid: int) -> None:
        self.grid = grid
        self.identity = {"name": "pixels", "grid": grid, "channels": list(self.channels)}

    def __call__(self, photo: PIL.Image.Image, xywh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        corners = crop_corners(xywh)
        ink = 1 - self._cells(photo, corners, COLOUR_PIXELS)
        grey = self._cells(photo.convert("L"), corners, SHAPE_PIXELS)
        grey -= grey.mean(axis=(1, 2), keepdims=True)
        return ink, grey / (grey.std(axis=(1, 2), keepdims=True) + 1e-3)

    def _cells(self, photo: PIL.Image.Image, corners: list[Any], side: int) -> np.ndarray:
        crops = [photo if box == (0, 0, *photo.size) else photo.crop(box) for box in corners]
        size = (self.grid * side, self.grid * side)
        small = b"".join(crop.resize(size, PIL.Image.Resampling.BOX).tobytes() for crop in crops)
        pixels = np.frombuffer(small, np.uint8)
        cells = pixels.reshape(len(crops), self.grid, side, self.grid, side, -1).swapaxes(2, 3)
        return cells.reshape(len(crops), self.grid**2, -1) / 255
