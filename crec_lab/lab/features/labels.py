"""Features without pixels: a region looks like its category, or all regions look alike."""

import numpy as np

from crec_lab.benchmark import Features
from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Dataset

ORACLE_CAVEAT = "Oracle features: a region's appearance is its category label."
JOINED_CAVEAT = "Oracle features: a region's appearance includes its category label."
BLIND_CAVEAT = "Blind control: every region has the same appearance."
WITH_LABELS = "labels+"
ROWS_AT_ONCE = 4096


def has_labels(features: object) -> bool:
    return features == "labels" or str(features).startswith(WITH_LABELS)


def label_features(dataset: Dataset, boxes: Boxes) -> Features:
    """One cell a region: the supercategory is the low map and the category the high, one-hot."""
    names = [category.supercategory for category in dataset.categories]
    groups, group_of_category = np.unique(names, return_inverse=True)
    group = group_of_category[boxes.category]
    low = np.eye(len(groups), dtype=np.float16)[group]
    high = np.eye(len(dataset.categories), dtype=np.float16)[boxes.category]
    present = np.zeros((len(dataset.images), len(groups)), dtype=np.float16)
    present[boxes.image, group] = 1
    return Features(low[:, None], high[:, None], high, present[:, None])


def blind_features(dataset: Dataset, boxes: Boxes) -> Features:
    """The control. A model has only the boxes' sizes and places, and their offsets to others."""
    cells, images = (np.ones((len(rows), 1, 1), np.float16) for rows in (boxes, dataset.images))
    return Features(cells, cells, cells[:, 0], images)


def joined(labels: Features, seen: Features) -> Features:
    """Joins each cell's label and features. Both have length 1, so that neither dominates."""

    def join(label: np.ndarray, look: np.ndarray) -> np.ndarray:
        both = np.empty((*look.shape[:-1], label.shape[-1] + look.shape[-1]), np.float16)
        both[..., : label.shape[-1]] = label
        for start in range(0, len(look), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            part = look[rows].astype(np.float32)
            length = np.linalg.norm(part, axis=-1, keepdims=True).clip(min=1e-6)
            both[rows, ..., label.shape[-1] :] = part / length
        return both

    return Features(*map(join, labels, seen))
