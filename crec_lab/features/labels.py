"""Oracle features: a region looks like its category, and like nothing else."""

import numpy as np

from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Dataset
from crec_lab.features.maps import Features

ORACLE_CAVEAT = "Oracle features: a region's appearance is its category label."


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
