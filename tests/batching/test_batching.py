import numpy as np
import pytest
import torch

from crec_lab import InputError, Loader, load_benchmark, new_model
from crec_lab.batching.sampling import draw_negatives
from tests.support import pets, write_pets


@pytest.fixture
def loader(benchmark):
    torch.manual_seed(0)
    return Loader(benchmark, new_model(benchmark, width=4))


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
def test_an_epoch_has_each_example_once_and_each_ref_whole(benchmark, size):
    loader = Loader(benchmark, new_model(benchmark, width=4, batch_size=size))
    ids = benchmark.tasks[0].ids["train"]
    batches = loader.shuffled(ids)
    assert sorted(id for batch in batches for id in batch) == ids
    assert sum(len(set(benchmark.targets[batch])) for batch in batches) == len(
        set(benchmark.targets[ids])
    )
    assert batches != loader.shuffled(ids)


def test_a_batch_holds_each_region_once_and_the_right_pairs(benchmark, loader):
    ids = benchmark.tasks[0].ids["train"][:20]
    batch = loader.load(ids)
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
    batch = loader.load(new, old)
    wrong = batch.ids[batch.pairs.expression[60:]].tolist()
    assert set(wrong[:15]) <= set(new) and set(wrong[15:]) <= set(old)


def test_a_wrong_expression_is_read_with_the_targets_image(benchmark):
    ids = benchmark.tasks[0].ids["train"][:20]
    batch = Loader(benchmark, new_model(benchmark, backbone="cm-att-erase", width=4)).load(ids)
    images = [benchmark.dataset.examples[id].image for id in ids]
    for block in batch.images[batch.image_of_expression[batch.pairs.expression]].chunk(3):
        np.testing.assert_array_equal(block, benchmark.objects.features.whole_image[images])


@pytest.mark.parametrize("as_old", [False, True])
def test_a_ref_alone_gets_an_unknown_word_as_its_wrong_expression(benchmark, backbone, as_old):
    loader = Loader(benchmark, new_model(benchmark, backbone=backbone, width=4))
    ref = np.flatnonzero(benchmark.targets == np.bincount(benchmark.targets).argmax())
    others = benchmark.tasks[2].ids["train"][:9] if as_old else []
    right, again, wrong = loader.load(others, ref).per_pair()[1].chunk(3)
    assert len(ref) > 1 and torch.equal(right, again)
    np.testing.assert_array_equal(right[len(others) :], benchmark.tokens[ref, : right.shape[1]])
    assert wrong[len(others) :].tolist() == [[1] + [0] * (wrong.shape[1] - 1)] * len(ref)
    assert (wrong[: len(others), 0] > 1).all()


def test_an_object_alone_gets_a_blank_as_its_wrong_region(tmp_path):
    instances = pets()
    instances["annotations"] = instances["annotations"][::2]
    lonely = load_benchmark(**write_pets(tmp_path, instances))
    regions, _ = Loader(lonely, new_model(lonely)).load([3]).per_pair()
    assert not any(values[1].any() for values in regions)
    assert regions.location[0].tolist() == lonely.objects.geometry.location[3].tolist()


@pytest.mark.parametrize("ids", [[-1], [10**9], [0.5], ["a"], 3, [[1]], [True], None, {1}])
def test_what_is_no_list_of_ids_is_refused(loader, ids):
    for call in (loader.load, loader.batches):
        with pytest.raises(InputError, match="Give the loader a list of ids from 0 to"):
            call(ids)


def test_ids_may_be_a_tensor_and_the_later_lists_are_the_replayed(loader):
    batch = loader.load(torch.tensor([0, 1]), old_ids=range(8, 9))
    assert (batch.ids.tolist(), batch.replayed.tolist()) == ([0, 1, 8], [False, False, True])
    assert list(loader.batches([])) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [({"min_word_count": 9}, "another vocabulary"), ({"features": "labels"}, "other features")],
)
def test_a_model_of_another_benchmark_is_refused(benchmark, loader, change, message):
    with pytest.raises(InputError, match=message):
        Loader(load_benchmark(**benchmark.source | change), loader.model)
