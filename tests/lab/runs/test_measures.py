"""The two errors and the size of the state, against counts made another way."""

from pathlib import Path

import numpy as np
import pytest
import torch

import crec_lab
from crec_lab.batching.loader import Loader
from crec_lab.lab.recipes import make_settings
from crec_lab.lab.runs.measures import categories_of
from crec_lab.lab.runs.state import numbers_by_place
from crec_lab.trainer import plan_tasks
from tests.support import QUICK


@pytest.mark.parametrize("position", [0, 2], ids=["joint", "finetune"])
def test_both_errors_equal_a_count_one_example_at_a_time(benchmark, runs, position):
    run, dataset = runs[position], benchmark.dataset
    loader = Loader(benchmark, run.model())
    model, known, wrong_kind = run.model(), [], []
    for task in benchmark.tasks:
        for id in task.ids["test"]:
            batch, regions = loader.candidate_batch([id])
            ranked = regions[model(batch).score.argsort(descending=True)]
            groups = [dataset.categories[c].supercategory for c in dataset.objects.category[ranked]]
            pick = next(r for r, g in zip(ranked, groups, strict=True) if g in task.supercategories)
            known.append(pick == dataset.examples[id].region)
            wrong_kind.append(dataset.objects.category[ranked[0]] != dataset.examples[id].category)
    [row] = crec_lab.results_table([run]).itertuples()
    assert row.LA_task_known == pytest.approx(100 * sum(known) / len(known))
    assert row.wrong_kind == pytest.approx(100 * sum(wrong_kind) / len(known))
    assert row.LA_task_known > row.LA


def test_a_category_that_is_a_task_of_its_own_leaves_its_group(benchmark):
    split = crec_lab.load_benchmark(**benchmark.source | {"tasks": "animal+food, dog+person"})
    masks = [categories_of(split, task) for task in split.tasks]
    names = [{split.dataset.categories[at].name for at in mask.nonzero()[0]} for mask in masks]
    assert names == [{"cat", "horse", "cow", "bird", "apple", "carrot", "pizza"}, {"dog", "person"}]


def test_the_figure_and_the_explorer_show_the_two_errors(runs):
    means = crec_lab.results_table(runs).groupby("method", sort=False).mean(numeric_only=True)
    explorer = crec_lab.explore_forgetting(runs)
    explorer.controls["quantity"].value = "errors"
    [axes] = explorer.figure.axes
    kind, one = ([bar.get_width() for bar in bars] for bars in axes.containers)
    assert kind == pytest.approx(means.wrong_kind.tolist())
    assert one == pytest.approx((100 - means.LA - means.wrong_kind).tolist())
    assert axes.lines[0].get_xdata() == pytest.approx(100 - means.LA_task_known.to_numpy())


def test_a_released_run_leaves_the_new_columns_empty():
    runs = crec_lab.load_runs(Path(__file__).parents[2] / "fixtures/format-1")
    assert crec_lab.results_table(runs)[["LA_task_known", "state_bytes"]].isna().all(axis=None)
    with pytest.raises(crec_lab.InputError, match="did not record"):
        crec_lab.plot_errors(runs)


def test_the_state_counts_attributes_and_what_lies_behind_each_old_example(benchmark, runs):
    example = benchmark.dataset.examples[kept := benchmark.tasks[0].ids["train"][0]]

    class KeepsOne(crec_lab.Replay):
        def end_task(self, task):
            self.buffer, self.table = [kept], {"name": torch.zeros(10)}

    run = crec_lab.run(KeepsOne, benchmark, **QUICK)
    regions = (benchmark.dataset.objects.image == example.image).sum()
    # A region: a box, a category, and 4 cells of 12 + 36 half-precision numbers.
    behind = len(example.text) + regions * (4 * 4 + 8 + 4 * 48 * 2)
    assert [stage["bytes"] for stage in run.stages] == [0, *[48 + behind] * 3]
    assert crec_lab.results_table([runs[2], run]).state_bytes.tolist() == [0, 48 + behind]


@pytest.mark.parametrize(("method", "vectors"), [("mas", 2), ("ewc", 2), ("w-im", 3)])
@pytest.mark.parametrize("settings", [{"epochs": 1}, {"online": True, "windows": 3}])
def test_a_tensor_with_two_names_counts_once(tiny, method, vectors, settings):
    """The anchor and Ω; W-IM also keeps W · Ω. Two numbers of 8 bytes come on top."""
    run = crec_lab.run(method, tiny, width=4, **settings)
    vector = crec_lab.regularizers.flat_parameters(run.model()).nbytes
    assert crec_lab.results_table([run]).state_bytes.item() == vectors * vector + 16


def test_small_data_gets_enough_steps_unless_its_epochs_are_given(benchmark):
    def epochs(merged=False, **given):
        settings = make_settings({"preset": "laptop"}, {"batch_size": 10_000} | given)
        return [task.epochs for task in plan_tasks(benchmark, settings, merged)]

    assert epochs(min_steps=50) == [17] * 3 and epochs(True, min_steps=50) == [50]
    assert epochs(epochs=2) == [2] * 3
    assert epochs(min_steps=50, first_task_epochs=3) == [3, 17, 17]
    assert epochs(True, min_steps=50, joint_epochs=3) == [3]
    assert epochs(max_steps=11) == [3] * 3 and epochs(True, max_steps=5) == [5]
    assert epochs(max_steps=1) == [1] * 3 and epochs(max_steps=1000) == [8] * 3


def test_small_real_data_gets_smaller_batches_unless_they_are_given():
    real = {"preset": "laptop", "scenes": False, "small": True}
    kinds = real, real | {"small": False}, real | {"scenes": True}
    assert [make_settings(facts, {}).batch_size for facts in kinds] == [45, 180, 80]
    assert make_settings(real, {"batch_size": 7}).batch_size == 7


def test_the_curve_over_capacity_has_each_methods_means(benchmark, runs):
    sized = [crec_lab.run(crec_lab.ER(capacity=k), benchmark, **QUICK) for k in (7, 120)]
    level, curve = crec_lab.plot_capacity([runs[2], *sized]).axes[0].lines
    assert (curve.get_label(), curve.get_xdata().tolist()) == ("er", [7, 120])
    assert curve.get_ydata() == pytest.approx([run.metrics()["LA"] for run in sized])
    assert level.get_ydata()[0] == runs[2].metrics()["LA"]
    with pytest.raises(crec_lab.InputError, match="several capacities"):
        crec_lab.plot_capacity(runs)


@pytest.mark.parametrize("library", [np, torch])
def test_pixels_and_quantised_weights_are_not_taken_for_ids(library):
    kinds = {3: library.uint8, 4: library.int8, 5: library.int32, 6: library.int64}
    kept = [library.asarray([number], dtype=kind) for number, kind in kinds.items()]
    assert set().union(*numbers_by_place({"kept": kept}).values()) == {5, 6}


def test_the_keys_of_a_buffer_by_task_are_no_examples(tiny):
    class ByTask(crec_lab.Method):
        def end_task(self, task):
            self.buffer = {0: [10, 11], 1: [20, 21]}

    assert crec_lab.results_table([crec_lab.run(ByTask, tiny, epochs=1)]).memory.item() == 4
