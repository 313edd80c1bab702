import numpy as np
import pytest
import torch

from crec_lab.batching.loader import Loader
from crec_lab.batching.sampling import draw_negatives
from crec_lab.config import Settings


@pytest.fixture
def loader(benchmark):
    torch.manual_seed(0)
    return Loader(benchmark, Settings())


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (2, [0.35, 0.15, 0, 0.15, 0.35, 0, 0, 0]),  # peers and strangers
        (0, [0, 0.25, 0.25, 0.25, 0.25, 0, 0, 0]),  # strangers only
        (5, [0.1, 0.1, 0.1, 0.1, 0.1, 0, 0.4, 0.1]),  # a peer only
        (7, [1 / 7] * 7 + [0]),  # alone in its image
    ],
)
def test_rivals_are_drawn_with_the_stated_chances(target, expected):
    torch.manual_seed(0)
    image, category = np.array([0, 0, 0, 0, 0, 1, 1, 2]), np.array([0, 1, 1, 1, 2, 1, 1, 0])
    negatives = draw_negatives(image, category, np.full(40_000, target), 0.3)
    assert np.bincount(negatives, minlength=8) / 40_000 == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("size", [1, 7, 40, 1000])
def test_an_epoch_has_each_example_once_and_each_ref_whole(benchmark, loader, size):
    ids = benchmark.tasks[0].ids["train"]
    batches = loader.shuffled(ids, size)
    assert sorted(id for batch in batches for id in batch) == ids
    assert sum(len(set(benchmark.targets[batch])) for batch in batches) == len(
        set(benchmark.targets[ids])
    )
    assert batches != loader.shuffled(ids, size)


def test_a_batch_holds_each_region_once_and_the_right_pairs(benchmark, loader):
    ids = benchmark.tasks[0].ids["train"][:20]
    batch = loader.training_batch(ids)
    location = batch.regions.location
    assert len(location.unique(dim=0)) == len(location) < 40
    target, wrong, again = location[batch.pairs.region].chunk(3)
    np.testing.assert_array_equal(
        target, benchmark.objects.geometry.location[benchmark.targets[ids]]
    )
    assert torch.equal(target, again) and (target != wrong).any(dim=1).all()
    wrong_ids = batch.ids[batch.pairs.expression[40:]]
    assert (benchmark.targets[wrong_ids] != benchmark.targets[ids]).all()


def test_wrong_expressions_stay_within_their_group(benchmark, loader):
    new, old = (task.ids["train"][:15] for task in benchmark.tasks[:2])
    batch = loader.training_batch(new, old)
    wrong = batch.ids[batch.pairs.expression[60:]].tolist()
    assert set(wrong[:15]) <= set(new) and set(wrong[15:]) <= set(old)


def test_a_wrong_expression_is_read_with_the_targets_image(benchmark):
    ids = benchmark.tasks[0].ids["train"][:20]
    batch = Loader(benchmark, Settings(), whole_images=True).training_batch(ids)
    images = [benchmark.dataset.examples[id].image for id in ids]
    for block in batch.images[batch.image_of_expression[batch.pairs.expression]].chunk(3):
        np.testing.assert_array_equal(block, benchmark.objects.features.whole_image[images])
