"""Boxes that a file calls `bbox`, but that follow another convention than COCO's."""

import math
from typing import Any

import numpy as np

from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Image
from crec_lab.errors import InputError


def is_box(box: Any) -> bool:
    box = [float(side) for side in box]  # some labelling tools write numbers as text
    return len(box) == 4 and math.hypot(*box) < 1e9 and min(box[2:]) >= 0


def box_around_rotated(item: dict[str, Any], image: dict[str, Any], file: object) -> list[float]:
    """CVAT saves a box as it was before its rotation. This is the upright box around it."""
    try:
        x, y, width, height = map(float, item["bbox"])
        angle = math.radians(float(item["attributes"]["rotation"]))
        cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"In {file}, annotation {item['id']} needs a bbox, and its rotation in degrees. If "
            "rotation is an attribute of your own, rename it."
        ) from error
    centre = np.array([x + width / 2, y + height / 2])
    half = np.array([width * cos + height * sin, width * sin + height * cos]) / 2
    size = [float(image.get(side) or math.inf) for side in ("width", "height")]
    first, last = np.clip([centre - half, centre + half], 0, size).round(2)
    return [*first.tolist(), *(last - first).tolist()]


def overhang(xywh: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How far each box reaches beyond its image of (width, height), as a share of that side."""
    before, after = -xywh[:, :2], xywh[:, :2] + xywh[:, 2:] - sizes
    return (np.maximum(before, after) / sizes).max(axis=1)


def require_pixel_boxes(name: object, boxes: Boxes, images: list[Image]) -> None:
    xywh = boxes.xywh
    sizes = np.array([(image.width, image.height) for image in images])[boxes.image]
    beyond = overhang(xywh, sizes)
    fit_as_corners = (xywh[:, :2] <= xywh[:, 2:]) & (xywh[:, 2:] <= 1.02 * sizes + 1)
    if xywh.max() < 1.5 and sizes.max() > 2:
        fault = "are fractions of the image. Multiply them by its width and height"
    elif beyond.max() > 0.1 and fit_as_corners.all():
        fault = "are corners, [x1, y1, x2, y2]. Subtract x1 from x2, and y1 from y2"
    elif beyond.max() > 1:
        file = images[boxes.image[beyond.argmax()]].file_name
        fault = f"lie far outside their images, as in {file}. Check each image's width and height"
    else:
        return
    raise InputError(
        f"The boxes of {name} {fault}. A bbox must be [left, top, width, height], in pixels."
    )
