"""The interval against textbook cases, and against a world whose true difference is known."""

import numpy as np
import pytest
from scipy import special, stats

from crec_lab.lab.analysis.intervals import paired_interval

IMAGES_BY_TASK = [95, 25, 20, 16, 19]  # as in a tenth of RefCOCO's test split
EDGES = np.array([0.1, 0.5, 0.0, -0.2, 0.3])  # the method's advantage in each task, in logits


def test_with_one_seed_and_one_example_an_image_it_is_students_interval():
    gains = np.random.default_rng(0).normal(size=30)
    found = paired_interval(gains[None], np.arange(30), np.zeros(30, int))
    assert found[1:] == pytest.approx(stats.ttest_1samp(gains, 0).confidence_interval())


def test_where_only_the_seeds_differ_it_is_students_interval_over_them():
    gains = np.array([1.0, 2.0, 6.0])
    found = paired_interval(np.tile(gains[:, None], 8), np.arange(8), np.zeros(8, int))
    assert found == pytest.approx((3, *stats.ttest_1samp(gains, 0).confidence_interval()))


def test_copies_of_an_images_examples_narrow_nothing():
    gains, image = np.random.default_rng(0).normal(size=(3, 20)), np.arange(20)
    copied = paired_interval(np.tile(gains, 5), np.tile(image, 5), np.zeros(100, int))
    assert copied == pytest.approx(paired_interval(gains, image, np.zeros(20, int)))


def covered(seeds, by_seed, by_image, macro, trials=1000):
    """How often in 100 the interval holds the truth. Each method has its own random effects."""
    rng, hits = np.random.default_rng(0), 0
    shares = np.array(IMAGES_BY_TASK) / sum(IMAGES_BY_TASK)
    spread = np.sqrt(1 + by_seed**2 + by_image**2 + 0.3**2 + 2)  # all the noise, as a probit's
    true_gains = special.ndtr((1 + EDGES) / spread) - special.ndtr(1 / spread)
    truth = true_gains.mean() if macro else true_gains @ shares
    for _ in range(trials):
        task_of_image = np.append(range(5), rng.choice(5, 170, p=shares))
        image = np.repeat(np.arange(175), rng.integers(2, 13, 175))
        task = task_of_image[image]
        shared = 1 + rng.normal(size=175)[image] + rng.normal(size=len(image))
        method, baseline = (
            shared
            + edge
            + by_seed * rng.normal(size=(seeds, 1))
            + by_image * rng.normal(size=175)[image]
            + 0.3 * rng.normal(size=(seeds, 175))[:, image]
            + rng.normal(size=(seeds, len(image)))
            > 0
            for edge in (EDGES[task], 0)
        )
        found = paired_interval(1.0 * method - baseline, image, task * macro)
        hits += found.low <= truth <= found.high
    return 100 * hits / trials


@pytest.mark.parametrize("macro", [False, True])
@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize(("by_seed", "by_image"), [(0, 0.8), (0.06, 0.5), (0.5, 0.1)])
def test_it_covers_the_truth_92_to_99_times_in_100(seeds, by_seed, by_image, macro):
    assert 92 <= covered(seeds, by_seed, by_image, macro) <= 99
