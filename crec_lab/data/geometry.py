"""Where each region lies, in its image and among its neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Image

NEIGHBOURS, RIVALS = 5, 10
NO_NEIGHBOUR = -1
_SMALLEST_SIDE = 0.01  # pixels; keeps the offsets from a box with no area finite


class Geometry(NamedTuple):
    """Peers share the region's category; its context lists the other categories first."""

    location: np.ndarray  # (regions, 5)
    peer_offsets: np.ndarray  # (regions, NEIGHBOURS, 5), zero in empty slots
    context_offsets: np.ndarray  # likewise
    context: np.ndarray  # (regions, NEIGHBOURS), the regions in the context slots


def measure(boxes: Boxes, images: Sequence[Image]) -> Geometry:
    sizes = np.array([(image.width, image.height) for image in images], dtype=np.float32)
    peers, context = nearest_neighbours(boxes)
    return Geometry(
        location(boxes.xywh, sizes[boxes.image]),
        offsets(boxes.xywh, peers),
        offsets(boxes.xywh, context),
        context,
    )


def location(xywh: np.ndarray, image_sizes: np.ndarray) -> np.ndarray:
    """Both corners and the area, as fractions of the image."""
    x, y, w, h = xywh.T
    width, height = image_sizes.T
    right, bottom, area = x + w - 1, y + h - 1, w * h
    return np.stack(
        [x / width, y / height, right / width, bottom / height, area / (width * height)], axis=-1
    )


def offsets(xywh: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Each neighbour's corners and area, seen from the region's centre in units of its size."""
    size = xywh[:, None, 2:].clip(min=_SMALLEST_SIDE)
    centre = xywh[:, None, :2] + size / 2
    corner, extent = xywh[:, :2].take(neighbours, 0), xywh[:, 2:].take(neighbours, 0)
    area = (extent / size).prod(axis=-1, keepdims=True)
    delta = np.concatenate([(corner - centre) / size, (corner + extent - centre) / size, area], -1)
    return delta * (neighbours != NO_NEIGHBOUR)[..., None]


def nearest_neighbours(boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """Each region's peers and context, nearest centre first."""
    peers = np.full((len(boxes), NEIGHBOURS), NO_NEIGHBOUR)
    context = peers.copy()
    centres = boxes.xywh[:, :2] + boxes.xywh[:, 2:] / 2
    _, starts, counts = np.unique(boxes.image, return_index=True, return_counts=True)
    for count in np.unique(counts[counts > 1]):  # images with as many regions go together
        rows = starts[counts == count, None] + np.arange(count)
        everyone_else = np.nonzero(~np.eye(count, dtype=bool))[1].reshape(count, count - 1)
        others, rows = rows[:, everyone_else].reshape(-1, count - 1), rows.ravel()
        distance = sum(np.square(axis.take(others) - axis[rows, None]) for axis in centres.T)
        same = boxes.category[others] == boxes.category[rows, None]

        order = np.lexsort((distance, ~same))[:, :NEIGHBOURS]
        slots = order.shape[1]
        peers[rows, :slots] = np.take_along_axis(np.where(same, others, NO_NEIGHBOUR), order, 1)
        order = np.lexsort((distance, same))[:, :NEIGHBOURS]
        context[rows, :slots] = np.take_along_axis(others, order, 1)
    return peers, context


def largest_others(boxes: Boxes, rows: np.ndarray) -> np.ndarray:
    """For each of the `rows`, the largest other regions in its image, in shape (rows, RIVALS)."""
    others, area = np.full((len(rows), RIVALS), NO_NEIGHBOUR), boxes.xywh[:, 2:].prod(axis=1)
    for slots, row in zip(others, rows, strict=True):
        image = boxes.of_image(boxes.image[row])
        by_size = image.start + np.argsort(-area[image], kind="stable")
        largest = by_size[by_size != row][:RIVALS]
        slots[: len(largest)] = largest
    return others
