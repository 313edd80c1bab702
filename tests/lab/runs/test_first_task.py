"""A first task that another run trained gives the bits that the method gets alone."""

import pytest

import crec_lab
from crec_lab.lab.method_names import METHODS
from tests.support import QUICK, assert_same_run

KINDS = dict.fromkeys(kind for kind, _ in METHODS.values())


def total_steps(run):
    return sum(stage["steps"] for stage in run.stages)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(kind, {}) for kind in KINDS if kind.begins_as_finetuning and kind is not crec_lab.Finetune]
    + [(crec_lab.EWC, {"backbone": "cm-att-erase", "checkpoint": "best"})],
)
def test_a_shared_first_task_changes_no_bit_and_keeps_its_cost(benchmark, kind, settings, steps):
    settings = QUICK | settings | {"seed": 7}
    donor = crec_lab.run("finetune", benchmark, name="donor", **settings)
    if issubclass(kind, crec_lab.MAS):
        settings["importance_samples"] = 4
    steps.clear()
    shared = crec_lab.run(kind, benchmark, **settings)
    assert len(steps) == total_steps(shared) - donor.stages[1]["steps"]
    steps.clear()
    assert_same_run(shared, crec_lab.run(kind, benchmark, reuse=False, **settings))
    assert len(steps) == total_steps(shared)


def test_a_shared_first_tasks_seconds_count(benchmark, tmp_path, monkeypatch, steps):
    for module in ("recorder", "resume"):  # a second a step
        monkeypatch.setattr(f"crec_lab.lab.runs.{module}.monotonic", steps.__len__)
    monkeypatch.setattr("crec_lab.lab.runs.identity._members", tuple)  # which is no patch
    runs = crec_lab.compare(["finetune", "er"], benchmark, workers=1, folder=tmp_path, **QUICK)
    assert [run.seconds for run in runs] == [total_steps(run) for run in runs]
    assert len(steps) < sum(run.seconds for run in runs)


def test_whatever_could_differ_trains_its_own(benchmark, steps, monkeypatch):
    class Subclass(crec_lab.Finetune):
        pass

    def trains_every_step(method, **overrides):
        steps.clear()
        run = crec_lab.run(method, benchmark, **QUICK | {"seed": 7} | overrides)
        return len(steps) == total_steps(run)

    crec_lab.run("finetune", benchmark, name="donor", seed=7, **QUICK)
    (filled := crec_lab.ER()).buffer = benchmark.tasks[1].ids["train"][:9]
    assert trains_every_step(Subclass) and trains_every_step(filled)
    assert trains_every_step("er", margin=0.3) and trains_every_step("er", seed=8)
    assert trains_every_step("er", capacity=3, on_step=lambda *_: None)
    monkeypatch.setattr(crec_lab.ER, "mean_over_batch", lambda _, losses, __: losses.sum())
    assert trains_every_step("er", capacity=4)
