from collections import Counter

import pytest
import torch

import crec_lab
from crec_lab.batching.loader import Loader
from crec_lab.methods import METHODS, option_names
from crec_lab.regularizers import flat_parameters, weigh_by_module
from tests.support import QUICK, assert_identical

SMALL = {"capacity": 12, "importance_samples": 4, "memory_epochs": 2, "replay_size": 5}
DISTINCT = [name for name in METHODS if name not in ("joint", "n-im", "w-im+m-em", "m-em-low")]


def small(name):
    return {key: value for key, value in SMALL.items() if key in option_names(METHODS[name][0])}


def weights(run):
    return run.checkpoint()["model"]


@pytest.mark.parametrize("name", DISTINCT)
def test_old_examples_are_read_only_through_the_buffer(
    benchmark, backbone, name, tmp_path, monkeypatch
):
    """Watches every training batch, on both backbones: its examples, words and regions."""
    seen, gather = [], Loader._gather

    def spy(self, table, ids, tokens, images, regions, expressions):
        if benchmark.dataset.examples[ids[0]].split == "train":
            task = len(list(tmp_path.rglob("stage-*"))) - 1
            seen.append((task, set(ids), set(map(bytes, tokens)), set(table.boxes.image[regions])))
        return gather(self, table, ids, tokens, images, regions, expressions)

    monkeypatch.setattr(Loader, "_gather", spy)
    run = crec_lab.run(name, benchmark, folder=tmp_path, backbone=backbone, **QUICK, **small(name))
    buffers = [run.checkpoint(stage)["method"].get("buffer", []) for stage in range(4)]
    assert {task for task, *_ in seen} == {0, 1, 2}
    for task, ids, texts, images in seen:
        assert ids <= {*benchmark.tasks[task].ids["train"], *buffers[task]}
        assert texts <= {bytes(benchmark.tokens[id]) for id in ids}
        assert images <= {benchmark.dataset.examples[id].image for id in ids}
    has_buffer = "capacity" in small(name)
    assert [len(set(buffer)) for buffer in buffers[1:]] == [12 * has_buffer] * 3
    assert (0 < run.stages[-1]["old_examples_read"] <= 12) == has_buffer


def test_a_method_that_hoards_is_found_out(benchmark):
    class Hoarder(crec_lab.Method):
        old = ()

        def begin_task(self, task):
            self.old = [*self.old, *task.ids]
            return task._replace(ids=self.old)

    run = crec_lab.run(Hoarder, benchmark, **QUICK)
    earlier = sum(len(task.ids["train"]) for task in benchmark.tasks[:2])
    assert crec_lab.results_table([run]).memory.item() == earlier


@pytest.mark.parametrize(
    ("name", "without"), [("mas", "finetune"), ("ewc", "finetune"), ("dmm", "m-em")]
)
def test_a_penalty_of_zero_changes_nothing(benchmark, name, without):
    plain = crec_lab.run(without, benchmark, **QUICK, **small(without))
    zero, one = (crec_lab.run(name, benchmark, strength=s, **QUICK, **small(name)) for s in (0, 1))
    assert_identical(weights(zero), weights(plain))
    assert not torch.equal(flat_parameters(one.model()), flat_parameters(plain.model()))


def test_dmm_keeps_the_raw_sum_of_importances_and_the_latest_anchor(runs):
    run = runs[-1]
    first, second = (run.checkpoint(stage)["method"] for stage in (1, 2))
    assert (second["importance"] >= first["importance"]).all()
    assert torch.equal(second["stiffness"], weigh_by_module(run.model(), second["importance"]))
    assert torch.equal(second["anchor"], flat_parameters(run.model(2)))


def test_replay_adds_two_means():
    class Model:
        def loss(self, batch):
            return torch.tensor([1.0, 2.0, 3.0, 10.0, 30.0])

    method = crec_lab.ER(replay_size=5)
    method.model, method.buffer = Model(), [7, 8]
    assert method.loss(None) == 2 + 20


def test_the_reservoir_treats_all_tasks_alike():
    torch.manual_seed(0)
    kept = Counter()
    for _ in range(600):
        method = crec_lab.ER(capacity=5)
        for ids in (range(5), range(5, 20)):
            method.end_task(crec_lab.Task("", list(ids), 1))
        kept.update(method.buffer)
    assert [kept[id] / 600 for id in range(20)] == pytest.approx([0.25] * 20, abs=0.06)


def test_gdumb_starts_each_task_afresh_on_a_balanced_memory(benchmark):
    class Scrambled(crec_lab.GDumb):
        def end_task(self, task):
            if task.name == "person":
                for tensor in self.model.state_dict().values():
                    tensor.add_(1)

    plain, scrambled = (
        crec_lab.run(m, benchmark, **QUICK, **small("gdumb")) for m in ("gdumb", Scrambled)
    )
    assert_identical(plain.checkpoint(2), scrambled.checkpoint(2))
    buffer = set(plain.checkpoint()["method"]["buffer"])
    assert [len(buffer.intersection(task.ids["train"])) for task in benchmark.tasks] == [4, 4, 4]


def test_gdumb_can_count_whole_refs(benchmark):
    run = crec_lab.run("gdumb", benchmark, capacity_unit="refs", **QUICK, **small("gdumb"))
    examples, buffer = benchmark.dataset.examples, run.checkpoint()["method"]["buffer"]
    refs = {examples[id].ref_id for id in buffer}
    assert len(refs) == 12
    assert sorted(buffer) == [id for id, e in enumerate(examples) if e.ref_id in refs]


def test_joint_trains_once_on_everything_and_has_only_la(runs):
    joint = runs[0]
    assert joint.accuracy.shape == (2, 3)
    assert [name for name, value in joint.metrics().items() if value == value] == ["LA"]
