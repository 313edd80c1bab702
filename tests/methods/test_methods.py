from collections import Counter

import pytest
import torch

import crec_lab
from crec_lab.batching.loader import Loader
from crec_lab.lab.method_names import METHODS
from crec_lab.methods.options import option_defaults
from crec_lab.regularizers import flat_parameters, weigh_by_module
from tests.support import QUICK, as_on_the_scenes, assert_identical, assert_same_run

SMALL = {"capacity": 12, "importance_samples": 4, "memory_epochs": 2, "replay_size": 5}
DISTINCT = [
    name
    for name in METHODS
    if name not in ("joint", "frozen", "first-task", "closed-form", "n-im", "w-im+m-em", "m-em-low")
]


def small(name):
    return {key: value for key, value in SMALL.items() if key in option_defaults(METHODS[name][0])}


def weights(run):
    return run.checkpoint()["model"]


@pytest.mark.slow
@pytest.mark.parametrize("name", DISTINCT)
def test_old_examples_are_read_only_through_the_buffer(
    benchmark, backbone, name, tmp_path, monkeypatch
):
    """Watches every training batch, on both backbones: its examples, words and regions."""
    seen, gather, blank = [], Loader._gather, benchmark.vocabulary.encode([""])

    def spy(self, table, ids, tokens, texts, images, regions, expressions):
        if benchmark.dataset.examples[ids[0]].split == "train":
            task = len(list(tmp_path.rglob("stage-*"))) - 1
            seen.append((task, set(ids), set(map(bytes, tokens)), set(table.boxes.image[regions])))
        return gather(self, table, ids, tokens, texts, images, regions, expressions)

    monkeypatch.setattr(Loader, "_gather", spy)
    run = crec_lab.run(name, benchmark, folder=tmp_path, backbone=backbone, **QUICK, **small(name))
    buffers = [run.checkpoint(stage)["method"].get("buffer", []) for stage in range(4)]
    assert {task for task, *_ in seen} == {0, 1, 2}
    for task, ids, texts, images in seen:
        assert ids <= {*benchmark.tasks[task].ids["train"], *buffers[task]}
        assert texts <= {bytes(benchmark.tokens[id]) for id in ids} | {bytes(blank)}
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
    sizes = [len(task.ids["train"]) for task in benchmark.tasks]
    assert run.stages[-1]["old_examples_read"] == sum(sizes[:2])
    assert crec_lab.results_table([run]).memory.item() == sum(sizes)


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


def test_by_share_each_task_counts_by_its_examples(model_and_loader):
    estimates = iter([8.0, 4.0, 1.0])

    class Known(crec_lab.MAS):
        def estimate(self, batches):
            return torch.tensor(next(estimates))

    method, held = as_on_the_scenes(Known, by_share=True), []
    method.model, method.batches = model_and_loader[0], list
    for size in (1, 3, 4):
        task = method.begin_task(crec_lab.Task("", list(range(size)), 1))
        method.end_task(task)
        held.append(method.importance.item())
    assert held == [8, (1 * 8 + 3 * 4) / 4, (1 * 8 + 3 * 4 + 4 * 1) / 8]
    method.begin_task(task._replace(ids=list(range(16))))
    assert method.stiffness.item() == pytest.approx((1 * 8 + 3 * 4 + 4 * 1) / 24)


def test_replay_adds_two_means():
    class Model:
        def loss(self, batch):
            return torch.tensor([1.0, 2.0, 3.0, 10.0, 30.0])

    method = crec_lab.ER(replay_size=5)
    method.model, batch = Model(), crec_lab.Batch(*[None] * len(crec_lab.Batch._fields))
    assert method.loss(batch._replace(replayed=torch.arange(5) > 2)) == 2 + 20
    assert method.loss(batch._replace(replayed=torch.arange(5) > 3)) == 4 + 30
    assert method.loss(batch._replace(replayed=torch.arange(5) > 9)) == 46 / 5


@pytest.mark.parametrize(
    ("groups", "replayed"),
    [
        ([[0, 1], [8]], [0, 0, 1]),
        ([[8], [0, 1]], [1, 0, 0]),
        ([[0, 8, 1]], [0, 1, 0]),
        ([[0, 1], [], [1]], [0, 0, 1]),  # a task that has come back
        ([[8, 9]], [1, 1]),
    ],
)
def test_the_batch_says_which_rows_are_replayed(model_and_loader, groups, replayed):
    _, loader = model_and_loader
    loader.is_current[3:] = False
    assert loader.load(*groups).replayed.tolist() == replayed


@pytest.mark.parametrize(
    "replay", [crec_lab.MEM, crec_lab.ER, crec_lab.DMMPlusPlus, crec_lab.GDumb]
)
def test_a_penalty_and_a_replay_rule_add_up_in_either_order(benchmark, replay):
    options = {"capacity": 12, "importance_samples": 4, **QUICK}
    options |= {"memory_epochs": 2} if replay is crec_lab.GDumb else {}
    first, second = (
        crec_lab.run(type("Both", bases, {}), benchmark, strength=50, **options)
        for bases in [(crec_lab.WIM, replay), (replay, crec_lab.WIM)]
    )
    assert_same_run(first, second)
    unheld = crec_lab.run(
        type("Both", (replay, crec_lab.WIM), {}), benchmark, strength=0, **options
    )
    assert second.stages[-1]["old_examples_read"] > 0 and second.history != unheld.history


def test_the_module_weights_reach_the_loss(benchmark, model_and_loader):
    model, loader = model_and_loader
    groups = model.eval().parameter_groups()
    omega = {"subject": 6.0, "location": 1.0, "relation": 3.0, "shared": 2.0}

    class Known(crec_lab.WIM):
        def estimate(self, batches):
            group_of = {name: group for group, names in groups.items() for name in names}
            named = model.named_parameters()
            return torch.cat([torch.full([p.numel()], omega[group_of[n]]) for n, p in named])

    method, batch = as_on_the_scenes(Known, strength=4), loader.load(range(5))
    method.model, method.batches = model, loader.batches
    method.end_task(crec_lab.Task("", [0, 1], 1))
    for group, share in {"subject": 0.6, "location": 0.1, "relation": 0.3, "shared": 1}.items():
        moved = model.get_parameter(groups[group][0]).detach().view(-1)
        moved[0] += 0.5
        held = method.loss(batch) - model.loss(batch).mean()
        assert held.item() == pytest.approx(4 / 2 * share * omega[group] * 0.5**2, abs=1e-4)
        moved[0] -= 0.5


def test_the_fisher_information_sees_whole_images_as_training_does(benchmark):
    class Watched(crec_lab.EWC):
        def estimate(self, batches):
            batches = list(batches)
            self.seen = [id for batch in batches for id in batch.ids.tolist()]
            return super().estimate(batches)

    run = crec_lab.run(Watched, benchmark, importance_samples=20, **QUICK)
    examples, seen = benchmark.dataset.examples, run.checkpoint(1)["method"]["seen"]
    images = {examples[id].image for id in seen}
    left_out = {id for id in benchmark.tasks[0].ids["train"] if examples[id].image in images}
    assert len(seen) == 20 and len({examples[id].image for id in left_out - set(seen)}) <= 1


@pytest.mark.slow
def test_finetuning_forgets_and_replay_forgets_less(whole_scenes):
    finetune, er = (run.metrics()["BWT"] for run in crec_lab.compare(["finetune", "er"], workers=1))
    assert finetune < -10 and er > -8  # five seeds give -19 to -34, and -2 ± 1.5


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


def test_joint_trains_once_on_everything_and_has_only_last_accuracies(runs):
    joint = runs[0]
    assert joint.accuracy.shape == (2, 3)
    assert [name for name, value in joint.metrics().items() if value == value] == ["LA", "LA_macro"]
