import json
import random

import numpy as np
import pytest
import torch

import crec_lab
from crec_lab import InputError, trainer
from crec_lab.evaluation import predict
from crec_lab.lab.experiments.run_spec import RunSpec
from crec_lab.lab.recipes import make_settings
from tests.support import QUICK, assert_identical, assert_same_run, assert_survives_interruptions


def test_training_learns_and_the_words_matter(benchmark):
    run = crec_lab.run("joint", benchmark, width=16, epochs=12, batch_size=30, learning_rate=0.02)
    ids = [id for task in benchmark.tasks for id in task.ids["train"]]
    assert predict(run.model(0), benchmark, ids).correct.mean() < 0.3
    assert predict(run.model(), benchmark, ids).correct.mean() > 0.6
    babbling = crec_lab.load_benchmark(**benchmark.source)
    np.random.default_rng(0).shuffle(babbling.tokens)
    assert predict(run.model(), babbling, ids).correct.mean() < 0.35


def test_a_seed_gives_the_same_run_alone_or_in_parallel(benchmark, runs, tmp_path):
    options = {"capacity": 20, "importance_samples": 8}
    again = crec_lab.compare(
        ["dmm"], benchmark, seeds=[0, 1], workers=2, folder=tmp_path, **QUICK, **options
    )
    assert_same_run(again[0], runs[-2])
    assert_same_run(again[1], runs[-1])
    assert again[0].history != again[1].history


def test_a_run_leaves_the_callers_generators_alone(benchmark, tmp_path):
    before = torch.get_rng_state(), np.random.get_state(), random.getstate()
    crec_lab.run("finetune", benchmark, folder=tmp_path, **QUICK)
    assert_identical(before, (torch.get_rng_state(), np.random.get_state(), random.getstate()))


def test_a_saved_run_opens_whole_and_holds_no_pickle(benchmark, runs):
    [run] = crec_lab.load_runs(runs[-1].folder)
    assert {file.suffix for file in run.folder.glob("[!.]*")} == {".json", ".safetensors"}
    assert json.loads((run.folder / "run.json").read_text())["format_version"] == 5
    for task, accuracy in zip(benchmark.tasks, run.accuracy[2], strict=True):
        correct = predict(run.model(2), benchmark, task.ids["test"]).correct
        assert 100 * correct.mean() == pytest.approx(accuracy)


@pytest.mark.parametrize("name", ["joint", "ewc", "gdumb", "er", "dmm"])
def test_an_interrupted_run_carries_on_to_the_same_bits(benchmark, name, tmp_path):
    options = QUICK | {"checkpoint": "best"} | {"gdumb": {"memory_epochs": 2}}.get(name, {})
    assert_survives_interruptions(name, benchmark, tmp_path, 8 if name == "joint" else 5, **options)


def test_the_best_checkpoint_is_the_epoch_that_leads_on_val(benchmark, tmp_path, monkeypatch):
    accuracies, weights = iter([0.2, 0.9, 0.5]), []

    def validate(model, benchmark, ids):
        assert {benchmark.dataset.examples[id].split for id in ids} == {"val"}
        weights.append(model.subject.fuse.weight.detach().clone())
        return predict(model, benchmark, ids)._replace(correct=np.array([next(accuracies)]))

    monkeypatch.setattr(trainer, "predict", validate)
    options = QUICK | {"epochs": 3, "checkpoint": "best"}
    kept = crec_lab.run("joint", benchmark, folder=tmp_path, **options).model().subject.fuse.weight
    assert [torch.equal(kept, weight) for weight in weights] == [False, True, False]


def test_the_paper_preset_has_the_papers_schedule(tiny):
    five, ten = (make_settings({"preset": "paper", "tasks": tasks}, {}) for tasks in (5, 10))
    assert (five.first_task_epochs, ten.first_task_epochs, ten.epochs) == (40, None, 20)
    rates = [
        five.learning_rate * five.learning_rate_factor(step, 0.5)
        for step in (0, 8000, 12000, 16000)
    ]
    assert rates == pytest.approx([4e-4, 4e-4, 4e-4 / 10**0.5, 4e-5])
    assert make_settings({"preset": "paper", "tasks": 5}, {"epochs": 1}).first_task_epochs is None
    jobs = RunSpec(["dmm", "ewc", "gdumb"], [0], "paper", {}).jobs(tiny, None)
    methods = {job.name: job.code.method.build() for job in jobs}
    assert (methods["dmm"].strength, methods["dmm"].replay_size, methods["ewc"].strength) == (
        1,
        100,
        5,
    )
    assert (methods["gdumb"].capacity, methods["gdumb"].capacity_unit) == (5000, "refs")


def test_instances_are_named_after_their_options_and_never_changed(benchmark):
    method = crec_lab.ER(capacity=7)
    assert crec_lab.run(method, benchmark, **QUICK).method == "er(capacity=7)"
    assert method.buffer == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "dnm"}, "Unknown method 'dnm'. Choose from: joint"),
        ({"method": dict}, "is no method"),
        ({"method": "finetune", "strength": 2}, "Unknown setting 'strength'"),
        ({"method": "mas", "strength": -1}, "strength must be a number"),
        ({"method": "dmm", "capacity": 0}, "capacity must be a whole number"),
        ({"method": "mas", "epochs": 1.5}, "epochs must be a whole number"),
        ({"method": "mas", "seed": -1}, "seed must be"),
        ({"method": "finetune", "learning_rate": 1e30}, "Lower the learning rate"),
    ],
)
def test_bad_requests_are_explained(benchmark, arguments, message):
    with pytest.raises(InputError, match=message):
        crec_lab.run(benchmark=benchmark, **arguments)


def test_an_attribute_that_cannot_be_saved_is_named(benchmark):
    class KeepsAnObject(crec_lab.Method):
        def end_task(self, task):
            self.thing = object()

    with pytest.raises(InputError, match="Cannot save method.thing"):
        crec_lab.run(KeepsAnObject, benchmark, **QUICK)


def test_loading_an_empty_buffer_is_explained(benchmark):
    class TooEager(crec_lab.Method):
        def loss(self, batch):
            return super().loss(self.load([]))

    with pytest.raises(InputError, match="still empty"):
        crec_lab.run(TooEager, benchmark, **QUICK)


def test_runs_with_other_features_share_a_table_and_are_named_apart(benchmark, runs):
    def with_features(**options):
        other = crec_lab.load_benchmark(**benchmark.source | options)
        return crec_lab.run("finetune", other, **QUICK)

    blind, coarse = with_features(features="blind"), with_features(grid=1)
    table = crec_lab.summary_table([*runs[:4], blind, coarse])
    apart = ["finetune(features=blind)", "finetune(features=pixels(grid=1))"]
    assert table.index.tolist() == ["joint", "finetune", *apart]
    assert table.LA[apart[0]] == f"{blind.metrics()['LA']:.1f}"
    notes = " ".join(text.get_text() for text in crec_lab.plot_curve([*runs, blind]).texts)
    assert "features=pixels" in notes and "With blind: Blind control" in notes.replace("\n", " ")
    with pytest.raises(InputError, match="different features"):
        crec_lab.explore_grounding([*runs, coarse])
    with pytest.raises(InputError, match="different data"):
        crec_lab.summary_table(
            [*runs, with_features(features="blind", tasks="person, animal+food")]
        )


def test_blind_features_need_no_image_and_are_the_same_for_every_box(tiny):
    blind = crec_lab.load_benchmark(**tiny.source | {"features": "blind"})
    assert all(np.unique(part).tolist() == [1] for part in blind.objects.features)
    assert crec_lab.run("joint", blind, epochs=40).metrics()["LA"] == 100  # left and right
