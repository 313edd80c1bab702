"""Features with no network: how much of each colour a cell has."""

import numpy as np
import PIL.Image

from crec_lab.data.boxes import crop_corners

HUES, SIDE = 12, 12  # SIDE pixels are counted along one side of a cell
BINS = 3 + 2 * HUES  # black, grey and white; then each hue, dark and bright


class ColourExtractor:
    caveats: tuple[str, ...] = ()
    channels = (BINS, BINS)

    def __init__(self, grid: int) -> None:
        self.grid, self.identity = grid, {"name": "colours", "grid": grid, "bins": BINS}

    def __call__(self, photo: PIL.Image.Image, xywh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes = crop_corners(xywh)
        size = (self.grid * SIDE,) * 2
        crops = [photo.crop(box).resize(size, PIL.Image.Resampling.BOX) for box in boxes]
        bins = colour_bins(np.stack([np.asarray(crop.convert("HSV")) for crop in crops]))
        pixels = np.eye(BINS, dtype=np.float32)[bins].reshape(-1, *(self.grid, SIDE) * 2, BINS)
        shares = pixels.mean(axis=(2, 4)).reshape(len(boxes), -1, BINS)
        return np.sqrt(shares), np.sqrt(shares)  # of length 1; small patches still count


def colour_bins(hsv: np.ndarray) -> np.ndarray:
    hue, saturation, value = np.moveaxis(hsv / 255, -1, 0)
    coloured = 3 + 2 * (np.round(hue * HUES).astype(int) % HUES) + (value > 0.6)
    return np.where((saturation < 0.25) | (value < 0.2), np.digitize(value, [0.3, 0.7]), coloured)
