from collections import Counter

import pytest
import torch
from torch import tensor

import crec_lab
from crec_lab.extras.experts import Experts, gate
from tests.support import QUICK, assert_identical, assert_survives_interruptions
from tests.test_extending import defined


@pytest.fixture(scope="module")
def run(benchmark):
    return crec_lab.run("experts", benchmark, **QUICK)


def test_the_gate_by_hand():
    """With 0.1 added, the tasks give word 2 the chances 0.8 and 0.2, and word 3 0.1 and 0.6."""
    task_words = [tensor([0, 0, 1.5, 0.1]), tensor([0, 0, 0.1, 0.5])]
    chances = gate(task_words, tensor([[2, 0], [2, 3]])).exp()
    assert chances.flatten().tolist() == pytest.approx([0.8, 0.2, 0.4, 0.6])


def test_it_trains_as_finetuning_and_keeps_each_tasks_subject_and_words(benchmark, runs):
    run = crec_lab.run("experts", benchmark, reuse=False, **QUICK)
    kept = run.checkpoint()["method"]
    for stage, task in enumerate(benchmark.tasks, start=1):
        weights = runs[2].checkpoint(stage)["model"]
        assert_identical(run.checkpoint(stage)["model"], weights)
        subject = {name: value for name, value in weights.items() if name.startswith("subject.")}
        assert_identical(kept["experts"][stage - 1], subject)
        said = " ".join(benchmark.dataset.examples[id].text for id in task.ids["train"]).split()
        counts = zip(
            benchmark.vocabulary.words, kept["task_words"][stage - 1].tolist(), strict=True
        )
        assert {word: count for word, count in counts if count} == Counter(said)
    [row] = crec_lab.results_table([run]).itertuples()
    one_task = sum(value.nbytes for value in subject.values()) + 8 * len(benchmark.vocabulary)
    assert (row.memory, row.state_bytes) == (0, 3 * one_task + 8)  # and its count of tasks


def test_the_score_mixes_models_that_are_built_another_way(benchmark, backbone):
    run = crec_lab.run("experts", benchmark, backbone=backbone, **QUICK)
    plain = crec_lab.run("finetune", benchmark, backbone=backbone, **QUICK)
    model, task_words = run.model(), run.checkpoint()["method"]["task_words"]
    batch = crec_lab.Loader(benchmark, model).load(range(0, 200, 9), all_candidates=True)
    chances, total = gate(task_words, batch.per_pair()[1]).exp(), 0
    for task in range(3):
        expert = plain.model()
        expert.subject = plain.model(task + 1).subject
        total += chances[:, task] * (expert(batch).score / 0.1).exp()
    output = model(batch)
    torch.testing.assert_close(output.score + model.score_bonus(output, batch), 0.1 * total.log())
    assert_identical(crec_lab.evaluate(model, benchmark, "test"), run.accuracy[-1])
    assert run.accuracy[-1].tolist() != plain.accuracy[-1].tolist()


def test_it_resumes_and_picks_its_best_epoch(benchmark, tmp_path):
    assert_survives_interruptions("experts", benchmark, tmp_path, checkpoint="best", **QUICK)


def test_a_backbone_without_a_subject_module_is_refused(tiny):
    with pytest.raises(crec_lab.InputError, match="module named subject"):
        crec_lab.run("experts", tiny, backbone=defined("BagOfWords"), **QUICK)


def test_the_grounding_explorer_shows_which_expert_the_words_chose(run, runs):
    explorer = crec_lab.explore_grounding([runs[2], run])
    explorer.controls["where"].value = "any example"
    explorer.controls["band"].value = (1, 2, 3)
    for words, chosen in (("person", "111"), ("dog", "122"), ("bus", "123")):
        explorer.controls["expression"].value = words
        texts = [text.get_text() for text in explorer.figure.axes[0].texts]
        found = "".join(text[7] for text in texts if text.startswith("expert "))
        assert (found[0], found[2]) == (chosen[0], chosen[2])
    explorer.controls["view"].value, explorer.controls["method"].value = "Why", "experts"
    assert "The words choose expert 3" in explorer.caption.value
    for name in ("forgetting", "importance", "photograph"):
        explorer = getattr(crec_lab, f"explore_{name}")([runs[-2], run])
        assert explorer.figure, explorer.caption.value


def test_another_methods_bonus_counts_from_the_first_task():
    class Constant(crec_lab.Method):
        def score_bonus(self, output, batch):
            return 7.0

    class Both(Experts, Constant):
        pass

    assert Both().score_bonus(None, None) == 7.0
