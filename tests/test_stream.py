"""The order of an online stream, and what the trainer tells a method about it."""

from itertools import groupby

import numpy as np
import pytest

import crec_lab
from crec_lab import InputError
from crec_lab.config import Settings
from crec_lab.stream import make_stream
from crec_lab.trainer import Observer, Trainer

ONLINE = {"online": True, "width": 8, "batch_size": 10, "windows": 4}


def training_ids(benchmark):
    return [id for task in benchmark.tasks for id in task.ids["train"]]


@pytest.mark.parametrize("seed", range(8))
def test_each_example_comes_once_with_its_ref_in_equal_windows(benchmark, seed):
    settings = Settings(blur=seed / 20, windows=1 + 3 * seed)
    stream = make_stream(benchmark, settings, seed, merged=seed == 7)
    assert sorted(stream.ids) == sorted(training_ids(benchmark))
    assert sum(stream.windows, []) == stream.ids.tolist()
    assert all(id in benchmark.tasks[t].ids["train"] for id, t in zip(*stream[:2], strict=True))
    refs = [[*ids] for w in stream.windows for _, ids in groupby(benchmark.targets[w])]
    assert len(refs) == len(set(benchmark.targets[stream.ids]))
    sizes = np.array([*map(len, stream.windows)])
    assert len(sizes) == settings.windows and abs(sizes - sizes.mean()).max() <= max(map(len, refs))


def test_the_seed_fixes_the_order_and_the_blur_mixes_the_tasks(benchmark):
    def stream(blur, seed=0, merged=False):
        return make_stream(benchmark, Settings(blur=blur), seed, merged)

    assert stream(0.05).windows == stream(0.05).windows != stream(0.05, seed=1).windows
    assert stream(0).task.tolist() == sorted(stream(0).task)
    out_of_place = [(stream(blur).task != stream(0).task).mean() for blur in (0.06, 0.4)]
    assert 0 < out_of_place[0] < 0.15 < out_of_place[1]
    assert set(stream(0, merged=True).task[:60]) == {0, 1, 2}


def test_a_recurring_task_comes_again_but_not_for_joint_training(benchmark):
    ids = sum(benchmark.tasks[0].ids.values(), [])
    twice = crec_lab.load_benchmark(**benchmark.source | {"tasks": {"a": ids, "b": ids}})
    once = len(benchmark.tasks[0].ids["train"])
    lengths = [len(make_stream(twice, Settings(windows=2), 0, m).ids) for m in (False, True)]
    assert lengths == [2 * once, once]


class Spy(crec_lab.Method):
    def __post_init__(self):
        self.begun, self.ended, self.steps = [], [], []

    def begin_task(self, task):
        self.begun.append(task)
        return task

    def make_batch(self, ids):
        group = self.trainer.optimizer.param_groups[0]
        self.steps.append((ids, self.model.task_progress, group["lr"], self.trainer.optimizer))
        return super().make_batch(ids)

    def end_task(self, task):
        self.ended.append(task)


def spy_on(benchmark, **settings):
    spy = Spy()
    spy.trainer = Trainer(spy, crec_lab.new_model(benchmark, **ONLINE | settings), benchmark, 0)
    spy.trainer.train(Observer())
    return spy


def test_a_method_is_told_of_windows_and_trains_on_the_stream_in_order(benchmark):
    spy = spy_on(benchmark, schedule="linear", learning_rate=0.01)
    batches, progress, rates, optimizers = zip(*spy.steps, strict=True)
    stream = make_stream(benchmark, spy.model.settings, 0, merged=False)
    assert sum(batches, []) == stream.ids.tolist()
    assert spy.begun == spy.ended == [(f"window {n + 1}", stream.windows[n], 1) for n in range(4)]
    assert spy.model.shapes.tasks == 4
    arrived = np.cumsum([0, *map(len, batches[:-1])]) / len(stream.ids)
    assert progress == pytest.approx(arrived, abs=0.04) and (np.diff(progress) > 0).all()
    assert rates == pytest.approx(0.01 * (1 - np.array(progress)))
    [optimizer] = set(optimizers)
    assert {int(state["step"]) for state in optimizer.state.values()} == {len(batches)}


def test_a_decay_counts_the_steps_of_the_whole_stream(benchmark):
    spy = spy_on(benchmark, schedule="exponential", decay_steps=10, learning_rate=0.01)
    assert len(spy.steps) < 4 * 20 and spy.steps[20][2] == pytest.approx(0.001)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 2}, "one pass, so leave out epochs=2"),
        ({"checkpoint": "best"}, "one pass"),
        ({"online": "yes"}, "True or False"),
        ({"online": False}, "Add online=True"),
        ({"blur": -1}, "blur must be"),
        ({"windows": 0}, "windows must be"),
        ({"windows": 10**18}, "too few"),
    ],
)
def test_settings_that_make_no_stream_are_refused(benchmark, settings, message):
    with pytest.raises(InputError, match=message):
        spy_on(benchmark, **settings)


def test_the_papers_preset_makes_one_pass_too(benchmark):
    settings = crec_lab.new_model(benchmark, preset="paper", **ONLINE).settings
    assert (settings.epochs, settings.joint_epochs, settings.checkpoint) == (1, None, "last")
