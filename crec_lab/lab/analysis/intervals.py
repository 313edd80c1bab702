"""A confidence interval for a difference in accuracy, over both the seeds and the test images."""

from typing import NamedTuple

import numpy as np
from scipy import stats

CONFIDENCE = 0.95


class Interval(NamedTuple):
    difference: float
    low: float
    high: float


def paired_interval(gains: np.ndarray, image: np.ndarray, group: np.ndarray) -> Interval:
    """The mean gain, in which every group of examples counts the same.

    All seeds meet the same images, and the examples of one image succeed or fail together. So
    seeds and images are crossed random effects, as in a two-way analysis of variance. Each one's
    part of the interval has its own t quantile, since seeds are few.

    Args:
        gains: an array (seeds, examples) of one method's score minus another's.
        image: an array (examples,) with each example's image.
        group: an array (examples,) of numbers from 0, such as each example's task.
    """
    seeds, sizes = len(gains), np.bincount(group)
    group_means = np.array([np.bincount(group, row) / sizes for row in gains])
    of_seed = group_means.mean(axis=1)

    # How far each image moves each seed's mean. A small group's mean lies close to its images.
    image = np.unique(image, return_inverse=True)[1]
    counts = np.array([len(set(image[group == at])) for at in range(len(sizes))])
    weight = np.sqrt(counts / np.maximum(counts - 1, 1)) / (sizes * len(sizes))
    residuals = weight[group] * (gains - group_means[:, group])
    shifts = np.array([np.bincount(image, row) for row in residuals])

    freedom = len(counts) ** 2 / (1 / np.maximum(counts - 1, 1)).sum()  # Satterthwaite's
    variance = _t(freedom) ** 2 * np.square(shifts.mean(axis=0)).sum()
    if seeds > 1:
        # The part that depends on both the seed and the image is in both estimates.
        in_both = shifts.var(axis=0, ddof=1).sum()
        variance += _t(seeds - 1) ** 2 * max(of_seed.var(ddof=1) - in_both, 0) / seeds
    mean, half = float(of_seed.mean()), float(np.sqrt(variance))
    return Interval(mean, mean - half, mean + half)


def _t(freedom: float) -> float:
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom))
