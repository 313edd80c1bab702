import random
from pathlib import Path

import pandas as pd
import pytest

from crec_lab import InputError, count_tasks, course, load_benchmark, load_dataset
from crec_lab.lab.datasets.tasks import COCO_SUPERCATEGORIES, split_into_tasks
from tests.support import tiny_annotations, write_refer

TABLE_1 = pd.read_csv(Path(__file__).parents[3] / "data/paper/table1.csv")


@pytest.mark.parametrize(("name", "in_paper"), [("refcoco", "CRefCOCO"), ("refcocog", "CRefCOCOg")])
def test_val_and_test_equal_the_papers_table_1(real_data, name, in_paper):
    ours = count_tasks(load_dataset(real_data / "annotations" / f"{name}.zip"))
    both = ours.merge(TABLE_1[TABLE_1.dataset == in_paper]).query("split != 'train'")
    assert len(both) == 10
    assert both.expressions.tolist() == both.n_expressions.tolist()


@pytest.mark.parametrize(
    ("name", "in_paper", "misprints"),
    [("refcoco", "CRefCOCO", {}), ("refcoco+", "CRefCOCO+", {61292: 61202, 5430: 5340})],
)
def test_the_whole_data_equals_the_papers_table_1(real_data, name, in_paper, misprints):
    """With the two misprints mended, CRefCOCO+ also adds up to RefCOCO+'s known totals."""
    ours = count_tasks(load_dataset(real_data / "full" / f"{name}.zip"))
    both = ours.merge(TABLE_1[TABLE_1.dataset == in_paper])
    assert len(both) == 15
    assert both.expressions.tolist() == both.n_expressions.replace(misprints).tolist()


def test_a_datasets_counts_stand_beside_the_papers(scenes):
    dataset = load_dataset(scenes)
    table = course.table_one(dataset)
    assert table["Table I", "train"].iloc[0] == 60357
    assert table[dataset.name].sum().sum() == len(dataset.examples)


def test_expressions_refs_and_images_are_counted_apart(tmp_path):
    table = count_tasks(load_dataset(write_refer(tmp_path, *tiny_annotations())), "animal,person")
    assert table.query("split == 'train'").values.tolist() == [
        ["train", 1, "animal", 0, 0, 0],
        ["train", 2, "person", 2, 1, 1],
    ]


def test_ten_tasks_drop_outdoor_and_appliance_as_targets_only(scenes):
    dataset = load_dataset(scenes)
    tasks = split_into_tasks(dataset, 10)
    assert [task.name for task in tasks[:4]] == ["food", "indoor", "sports", "person"]
    used = {id for task in tasks for ids in task.ids.values() for id in ids}
    dropped = {e.category for id, e in enumerate(dataset.examples) if id not in used}
    assert {dataset.categories[c].supercategory for c in dropped} == {"outdoor", "appliance"}
    assert dropped <= set(dataset.objects.category)


@pytest.mark.parametrize("seed", range(8))
def test_any_grouping_puts_each_example_in_its_one_task(scenes, seed):
    dataset, rng = load_dataset(scenes), random.Random(seed)
    names, count = rng.sample(sorted(COCO_SUPERCATEGORIES), 12), rng.randint(1, 12)
    groups = [names[start::count] for start in range(count)]
    placed = []
    for group, task in zip(groups, split_into_tasks(dataset, groups), strict=True):
        for split, ids in task.ids.items():
            placed += ids
            for example in (dataset.examples[id] for id in ids):
                assert example.split == split
                assert dataset.categories[example.category].supercategory in group
    assert sorted(placed) == list(range(len(dataset.examples)))


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        (7, "5 or 10 tasks"),
        ("person,pets", "'pets'"),
        ("food,food", "2 times"),
        ([], "at least one"),
    ],
)
def test_bad_groupings(scenes, tasks, message):
    with pytest.raises(InputError, match=message):
        count_tasks(load_dataset(scenes), tasks)


def test_an_unknown_supercategory_is_counted_not_dropped(tmp_path):
    instances, refs = tiny_annotations()
    instances["categories"][1]["supercategory"] = "pets"
    with pytest.raises(InputError, match=r"'pets' \(2\)"):
        count_tasks(load_dataset(write_refer(tmp_path, instances, refs)))


def test_an_empty_task_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Task 2 \(animal\) has no train"):
        load_benchmark(write_refer(tmp_path, *tiny_annotations()), tasks="person,animal")
