"""`run.model(stage)` gives the answers that were measured, or is refused."""

import io
import shutil
from copy import deepcopy
from dataclasses import replace

import pytest
import torch

import crec_lab
from crec_lab import InputError
from crec_lab.lab.runs import class_lookup, rebuilding
from crec_lab.models.location import Location
from tests.released.program_f6b2918 import HeadPerTask, Heads
from tests.support import QUICK, assert_survives_interruptions, in_a_cell, write_pets

REFUSED = "no longer gives the answers that were measured"
BONUS = """
class Bonus(crec_lab.Method):
    def score_bonus(self, output, batch):
        return 9 * batch.per_pair()[0].location[:, 0]
"""


def defined(source):
    return in_a_cell(source, crec_lab=crec_lab)["Bonus"]


def assert_repeats(run, benchmark):
    for stage, accuracy in enumerate(run.accuracy):
        assert crec_lab.evaluate(run.model(stage), benchmark, "test").tolist() == accuracy.tolist()


def scores(model, benchmark):
    return crec_lab.answers_table(model, benchmark).scores.tolist()


def test_a_plain_attribute_that_selects_a_layer_is_saved_and_resumed(benchmark, tmp_path):
    run = assert_survives_interruptions(HeadPerTask, benchmark, tmp_path, backbone=Heads, **QUICK)
    assert [run.model(stage).active for stage in range(4)] == [1, 0, 1, 0]
    assert_repeats(run, benchmark)


def test_the_adapter_that_peft_had_active_is_active_again(benchmark):
    peft = pytest.importorskip("peft")
    from peft.functional import set_adapter

    class LoRAs(crec_lab.Method):
        begun = 0

        def extend_model(self, model):
            for task in range(model.shapes.tasks):
                config = peft.LoraConfig(target_modules=["fuse", "encode"], init_lora_weights=False)
                peft.inject_adapter_in_model(config, model, f"task{task}")

        def begin_task(self, task):
            set_adapter(self.model, f"task{self.begun}")
            self.begun += 1
            return task

    run = crec_lab.run(LoRAs, benchmark, **QUICK)
    assert run.model(1).subject.fuse.active_adapters == ["task0"]
    assert_repeats(run, benchmark)


def test_a_stage_with_a_hook_that_no_file_holds_is_refused(benchmark):
    class HooksLate(crec_lab.Method):
        def end_task(self, task):
            if task.name == "person":
                self.model.register_forward_hook(lambda *a: a[2]._replace(score=-a[2].score))

    run = crec_lab.run(HooksLate, benchmark, **QUICK)
    assert run.model(0)
    with pytest.raises(InputError, match=REFUSED):
        run.model(1)


def test_an_edited_class_is_refused_only_if_it_answers_differently(tiny):
    run = crec_lab.run(defined(BONUS), tiny, **QUICK)
    for edit, is_refused in [("9.0 * 1 *", False), ("-9 *", True)]:
        class_lookup.CLASSES.pop(run.folder, None)  # as after a restart
        for old in [kind for kind in crec_lab.Method.__subclasses__() if kind.__name__ == "Bonus"]:
            old.__qualname__ = "gone"
        edited = defined(BONUS.replace("9 *", edit))
        if is_refused:
            with pytest.raises(InputError, match=REFUSED):
                run.model()
        else:
            assert type(run.model().score_bonus.method) is edited


def test_the_labs_model_needs_no_data_and_a_users_asks_for_it(tmp_path):
    benchmark = crec_lab.load_benchmark(**write_pets(tmp_path / "data", words=("a b", "c d")))
    replay = type("OwnReplay", (crec_lab.ER,), {})
    labs, plain, own = crec_lab.compare(
        ["experts", replay, defined(BONUS)], benchmark, workers=1, **QUICK
    )
    shutil.rmtree(tmp_path / "data")
    rebuilding.IN_MEMORY.clear()
    assert labs.model() and plain.model()
    with pytest.raises(InputError, match="pass benchmark="):
        own.model()
    assert own.model(benchmark=benchmark)


def test_the_saved_answers_are_read_without_the_class(tiny, caplog):
    run = crec_lab.run(kind := defined(BONUS.replace("9 *", "7 *")), tiny, **QUICK)
    whole = crec_lab.answers_table(run)
    for namesake in [k for k in crec_lab.Method.__subclasses__() if k.__name__ == kind.__name__]:
        namesake.__qualname__ = "gone"
    saved = crec_lab.answers_table(run)
    assert saved.equals(whole.loc[:, :"iou"]) and "needs your class Bonus" in caplog.text
    with pytest.raises(InputError, match="needs your class Bonus"):
        crec_lab.answers_table(run, split="val")


def test_a_run_of_a_patched_library_needs_its_patch(benchmark, monkeypatch):
    def negated(self, regions, phrase, forward=Location.forward):
        found = forward(self, regions, phrase)
        return found._replace(score=-found.score)

    plain = crec_lab.run("finetune", benchmark, **QUICK)
    with monkeypatch.context() as patch:
        patch.setattr(Location, "forward", negated)
        assert_repeats(patched := crec_lab.run("finetune", benchmark, **QUICK), benchmark)
        with pytest.raises(InputError, match=REFUSED):
            crec_lab.answers_table(plain)
    with pytest.raises(InputError, match=REFUSED):
        patched.model()


def test_features_may_differ_by_rounding_but_not_by_more(benchmark, runs):
    def with_high(change):
        features = benchmark.objects.features
        table = benchmark.objects._replace(features=features._replace(high=change(features.high)))
        return replace(benchmark, objects=table, candidates=table)

    assert len(crec_lab.answers_table(runs[2], with_high(lambda high: high * 1.001)))
    with pytest.raises(InputError, match="other data, tasks or features"):
        crec_lab.answers_table(runs[2], with_high(lambda high: high[::-1]))


@pytest.mark.parametrize("method", ["lexicon", "experts"])
def test_a_model_that_needs_its_method_is_saved_and_copied_whole(benchmark, method):
    run = crec_lab.run(method, benchmark, **QUICK)
    model, file = run.model(), io.BytesIO()
    expected, copy = scores(model, benchmark), deepcopy(model)
    torch.save(model, file)
    model.load_state_dict(crec_lab.module_state(run.model(1), "language"), strict=False)
    assert scores(model, benchmark) != expected == scores(copy, benchmark)
    assert (
        scores(torch.load(io.BytesIO(file.getvalue()), weights_only=False), benchmark) == expected
    )

    model.load_state_dict(copy.state_dict())
    assert scores(model, benchmark) == expected
    for other in (crec_lab.new_model(benchmark, width=8), run.model(1)):
        with pytest.raises(InputError, match="its method's memory"):
            other.load_state_dict(model.state_dict())


def test_copies_of_the_model_share_the_method_that_is_training_it(tiny):
    class Copies(crec_lab.Experts):
        def end_task(self, task):
            self.is_shared = deepcopy(self.model).score_bonus.method is self
            super().end_task(task)

    assert crec_lab.run(Copies, tiny, **QUICK).checkpoint()["method"]["is_shared"]
