"""The examples of docs/extending.md, and what they promise."""

import gc
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch

import crec_lab
from crec_lab import InputError, course
from crec_lab.cli import main
from crec_lab.lab.runs import class_lookup
from tests.support import (
    QUICK,
    assert_identical,
    assert_same_run,
    assert_survives_interruptions,
    change_the_scenes_recipe,
    in_a_cell,
)

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text(encoding="utf-8")
SETUP, *EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
SHORT_RECIPE = {"width": 8, "epochs": 1, "batch_size": 240, "learning_rate": 0.03}
IMPORTS = SETUP.partition("benchmark =")[0]


def source_of(name):
    """The example that defines this, up to where it is used."""
    [example] = [code for code in EXAMPLES if re.search(rf"(class|def) {name}\(", code)]
    return IMPORTS + example.rpartition("\n\n\n")[0]


def defined(name):
    return in_a_cell(source_of(name))[name]


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_example_runs_on_its_own(example, one_worker, tmp_path, monkeypatch, capsys):
    if "transformers" in example:
        assert len(example.splitlines()) < 40
        pytest.importorskip("transformers")
        try:
            defined("MiniLM")
        except OSError as error:
            pytest.skip(f"needs pretrained weights: {error}")
    monkeypatch.chdir(tmp_path)
    change_the_scenes_recipe(monkeypatch, **SHORT_RECIPE)
    exec(SETUP + example, {"__name__": "__main__"})
    plt.close("all")
    assert capsys.readouterr().out or list(tmp_path.glob("*.pdf"))


@pytest.mark.parametrize("reference", ["sub/Own_file.py:KeepTheLast", "own_module:KeepTheLast"])
def test_the_command_line_takes_a_file_or_a_module(scenes, tmp_path, reference):
    (tmp_path / "sub").mkdir()
    for file in ("sub/Own_file.py", "own_module.py"):
        (tmp_path / file).write_text(source_of("KeepTheLast") + "\n" + source_of("BagOfWords"))
    options = "--tasks person,animal --epochs 1 --seeds 0,1 --workers 2 --set per_task=3"
    command = [Path(sys.executable).with_name("crec-lab"), "compare", "--data", scenes]
    own = ["--methods", reference, "--backbone", reference.replace("KeepTheLast", "BagOfWords")]
    subprocess.run([*command, *options.split(), *own], cwd=tmp_path, check=True)
    table = crec_lab.results_table(crec_lab.load_runs(tmp_path / "results"))
    assert table[["method", "memory"]].values.tolist() == [["KeepTheLast", 6]] * 2
    main(["report", str(tmp_path / "results")])
    assert "2 tasks, BagOfWords" in (tmp_path / "results/report/report.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("file", "text", "name", "message"),
    [
        ("absent.py", None, "Mine", "There is no file"),
        ("typo.py", "class Mine: pass", "Mien", "has no 'Mien'. It defines: Mine"),
        ("plain.py", "class Mine: pass", "Mine", "is no method"),
        ("broken.py", "class Mine(", "Mine", r"SyntaxError.*line 1"),
        ("random.py", "", "Mine", "already has a module 'random'. Rename"),
    ],
)
def test_a_bad_reference_is_explained(tmp_path, monkeypatch, file, text, name, message):
    monkeypatch.setattr(sys, "path", [*sys.path])
    if text is not None:
        (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=message):
        crec_lab.run(f"{tmp_path / file}:{name}")


def test_a_file_that_is_edited_between_two_runs_is_read_again(benchmark, tmp_path):
    for value in (1, 2):
        source = f"import crec_lab\nclass Mine(crec_lab.ER):\n    capacity = {value}"
        (file := tmp_path / "edited_twice.py").write_text(source)
        assert crec_lab.run(f"{file}:Mine", benchmark, **QUICK).options["capacity"] == value


def test_all_candidates_come_in_one_order_with_a_mask(benchmark, model_and_loader):
    loader, ids = model_and_loader[1], benchmark.tasks[1].ids["train"][::-7]
    batch, objects = loader.load(ids, all_candidates=True), benchmark.dataset.objects
    left_edges, mask = batch.by_example(batch.per_pair()[0].location[:, 0])
    assert not mask.all() and not left_edges[~mask].any()
    for row, id in enumerate(ids):
        image = benchmark.dataset.examples[id].image
        expected = objects.xywh[objects.of_image(image), 0] / benchmark.dataset.images[image].width
        assert left_edges[row, mask[row]].numpy() == pytest.approx(expected)
    with pytest.raises(InputError, match="all_candidates=True"):
        loader.load(ids).by_example(torch.zeros(3 * len(ids)))


def test_a_seed_repeats_the_negatives_and_leaves_other_draws_alone(model_and_loader):
    loader, before = model_and_loader[1], torch.get_rng_state()
    first, again, other = (loader.load(range(30), seed=seed).per_pair() for seed in (7, 7, 8))
    assert_identical(first, again)
    assert not torch.equal(first[1], other[1]) and torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("name", ["Distilled", "Adapted"])
def test_a_teacher_and_frozen_layers_survive_interruptions(benchmark, name, tmp_path):
    options = QUICK | {"optimizer": "sgd", "schedule": "exponential", "decay_steps": 1}
    assert_survives_interruptions(defined(name), benchmark, tmp_path, **options)


def test_a_lora_for_each_task_keeps_the_old_ones_and_is_chosen_by_the_words(benchmark):
    assert len(source_of("LoraForEachTask").splitlines()) - len(IMPORTS.splitlines()) < 40
    methods = {"lora": defined("LoraForEachTask"), "finetune": "finetune"}
    lora, finetuned = crec_lab.compare(methods, benchmark, workers=1, **QUICK)
    second, third = (lora.checkpoint(stage)["model"] for stage in (2, 3))
    moved = [name for name in third if not torch.equal(second[name], third[name])]
    assert moved and all(".task2." in name for name in moved)

    def first_tasks_answers_kept(run):
        then, now = (run.checkpoint(stage)["choice"][: run.sizes[0]] for stage in (1, 3))
        return (then == now).mean()

    assert first_tasks_answers_kept(lora) > 0.95 and first_tasks_answers_kept(finetuned) < 0.8
    assert crec_lab.evaluate(lora.model(2), benchmark, "test") == pytest.approx(lora.accuracy[2])


def test_an_adapter_is_trained_held_and_there_again(benchmark):
    held = type("HeldAdapter", (defined("Adapted"), crec_lab.WIM), {})
    run = crec_lab.run(held, benchmark, importance_samples=4, **QUICK)
    first, last = run.model(1), run.model()
    assert torch.equal(first.subject.fuse.weight, last.subject.fuse.weight)
    assert not torch.equal(*(model.language.projection[-1].up.weight for model in (first, last)))
    del class_lookup.CLASSES[run.folder]  # as after a restart, with the class defined again
    answers = course.answers(run.model(), benchmark)
    assert answers.correct.tolist() == run.checkpoint()["correct"].tolist()
    assert crec_lab.plot_reasons(run, 0).axes

    del held, first, last
    gc.collect()
    with pytest.raises(InputError, match="needs your class HeldAdapter"):
        run.model()
    assert crec_lab.explore_grounding(run).figure  # from the saved answers


@pytest.mark.parametrize(
    ("hooks", "options", "message"),
    [
        ({"loss": lambda self, batch: None}, {}, "loss must return Tensor, not NoneType"),
        ({"loss": lambda self, batch: self.model.loss(batch)}, {}, "loss must return a single"),
        ({"step": lambda self, batch, update: None}, {}, "step must return Tensor"),
        ({"make_batch": lambda self, ids: ids}, {}, "make_batch must return Batch, not list"),
        ({"score_bonus": lambda *_: torch.ones(2, 1)}, {}, r"score_bonus .* shape \(2, 1\)"),
        ({"alpha": 1.0}, {"alpha": 2}, "put @dataclass above"),
    ],
)
def test_a_mistake_in_a_hook_is_named(benchmark, hooks, options, message):
    with pytest.raises(InputError, match=message):
        crec_lab.run(type("Mine", (crec_lab.Method,), hooks), benchmark, **QUICK, **options)


def test_a_misspelt_hook_is_refused_but_a_helper_with_a_like_name_is_not(tiny):
    with pytest.raises(InputError, match="Mine.end_tsak is no hook. Did you mean end_task?"):
        crec_lab.run(type("Mine", (crec_lab.Method,), {"end_tsak": print}), tiny, **QUICK)

    class Helped(crec_lab.Method):
        def make_batches(self):
            self.helped = True

        def end_task(self, task):
            self.make_batches()

    assert crec_lab.run(Helped, tiny, **QUICK).checkpoint()["method"]["helped"]


def test_a_layer_kept_outside_the_model_is_refused(benchmark):
    class Loose(crec_lab.Method):
        def __post_init__(self):
            self.head = torch.nn.Linear(1, 1)

    with pytest.raises(InputError, match="method.head.*in extend_model"):
        crec_lab.run(Loose, benchmark, **QUICK)


def test_a_bonus_changes_the_answers_everywhere_and_training_nowhere(benchmark, runs):
    class Leftmost(crec_lab.Method):
        def end_task(self, task):
            self.pull = 1e6

        def score_bonus(self, output, batch):
            return -getattr(self, "pull", 0) * batch.per_pair()[0].location[:, 0]

    run, objects = crec_lab.run(Leftmost, benchmark, **QUICK), benchmark.dataset.objects
    saved = run.checkpoint()
    assert_identical(saved["model"], runs[2].checkpoint()["model"])
    images = [benchmark.dataset.examples[id].image for id in saved["ids"]]
    leftmost = [objects.xywh[objects.of_image(image), 0].min() for image in images]
    assert objects.xywh[saved["choice"], 0].tolist() == leftmost
    assert course.answers(run.model(), benchmark).correct.tolist() == saved["correct"].tolist()
    labels = crec_lab.plot_reasons(run, int(saved["ids"][0]), "big").axes[1].get_yticklabels()
    assert float(labels[-1].get_text().partition("S = ")[2]) < -1000


def test_every_kind_of_method_and_view_takes_a_backbone_without_modules(benchmark):
    methods, net = ["mas", "w-im", "ewc", "dmm", "dmm++"], defined("BagOfWords")
    options = {"strength": 1, "importance_samples": 4}
    runs = crec_lab.compare(methods, benchmark, backbone=net, workers=1, **options, **QUICK)
    assert_identical(runs[0].checkpoint()["model"], runs[1].checkpoint()["model"])
    assert crec_lab.results_table(runs).w_subject.isna().all()
    assert runs[0].model().shapes.vocabulary == benchmark.vocabulary.words
    for name in ("grounding", "buffer", "importance", "forgetting"):
        assert getattr(crec_lab, f"explore_{name}")(runs).figure
    assert crec_lab.plot_importance(runs, "mas", "layers").axes
    with pytest.raises(InputError, match="no reasons to show"):
        crec_lab.plot_reasons(runs[0], 0)
    with pytest.raises(InputError, match="no modules"):
        crec_lab.plot_importance(runs, "mas", "module weights")


@pytest.mark.parametrize("output", [lambda s: s, lambda s: crec_lab.Output(s[:, None])])
def test_a_backbone_that_breaks_the_contract_is_told_it(benchmark, output):
    class Wrong(crec_lab.MAttNet):
        def forward(self, batch):
            return output(super().forward(batch).score)

    with pytest.raises(InputError, match="forward.* must return (Output|one number for each pair)"):
        crec_lab.run("finetune", benchmark, backbone=Wrong, **QUICK)


def test_a_feature_function_is_stored_by_its_code(scenes):
    def features(scale):
        def sizes(image, boxes):
            return torch.tensor(boxes[:, 2:] * scale), boxes[:, :1]

        return crec_lab.load_benchmark(scenes, features=sizes).objects

    (boxes, _, once), (_, _, again), (_, _, twice) = features(1), features(1), features(2)
    assert once.low.filename == again.low.filename != twice.low.filename
    assert twice.low[:, 0] == pytest.approx(2 * boxes.xywh[:, 2:], rel=1e-3)
    assert twice.pooled == pytest.approx(boxes.xywh[:, :1], rel=1e-3)


def test_a_feature_function_that_reads_a_file_is_run_each_time(scenes, tmp_path):
    def from_file(image, boxes):
        return boxes * np.load(tmp_path / "scale.npy")

    for scale in (1, 2):
        np.save(tmp_path / "scale.npy", scale)
        boxes, _, features = crec_lab.load_benchmark(scenes, features=from_file).objects
        assert features.low[:, 0] == pytest.approx(scale * boxes.xywh, rel=1e-3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda image, boxes: boxes[0], "a row for each box"),
        (lambda image, boxes: np.zeros((len(boxes), 3, 2)), "square number of cells"),
        (lambda image, boxes: np.eye(len(boxes)), "changes its shape"),
        (lambda image, boxes: boxes * 1e6, "overflow half precision"),
    ],
)
def test_a_bad_feature_function_is_explained(scenes, function, message):
    with pytest.raises(InputError, match=message):
        crec_lab.load_benchmark(scenes, features=function)


def test_a_stream_of_ids_may_repeat_a_task(benchmark, scenes, tmp_path):
    a, b = (sum(task.ids.values(), []) for task in benchmark.tasks[:2])
    tasks = {"a": np.array(a[::-1]), "b": set(b), "a again": a + a}
    stream = crec_lab.load_benchmark(scenes, features="pixels", tasks=tasks, min_word_count=1)
    assert [task.ids for task in stream.tasks] == [benchmark.tasks[n].ids for n in (0, 1, 0)]
    crec_lab.compare(["joint", "dmm"], stream, folder=tmp_path, workers=1, capacity=30, **QUICK)
    del stream
    dmm, joint = runs = crec_lab.load_runs(tmp_path)
    assert dmm.tasks == ["a", "b", "a again"] and (dmm.accuracy[:, 0] == dmm.accuracy[:, 2]).all()
    distinct = sum(len(task.ids["train"]) for task in benchmark.tasks[:2])
    assert joint.stages[1]["steps"] == 2 * round(distinct / 40)
    assert crec_lab.explore_grounding(runs).figure
    assert all(crec_lab.plot_buffer(dmm, view).axes for view in ("stored", "quotas", "coverage"))
    kept = [text.get_text() for text in crec_lab.plot_buffer(dmm, "quotas").axes[0].texts]
    assert sum(counts := [int(text.split()[-2]) for text in kept]) == 30 and all(counts)
    assert crec_lab.explore_tasks(crec_lab.load_benchmark(**dmm.data["source"])).figure


@pytest.mark.parametrize("ids", [[], [-1], [10**9], [0.5], ["person"], "person", [True], 3, [0]])
def test_bad_ids_are_explained(scenes, ids):
    with pytest.raises(InputError, match="positions in dataset.examples|has no .* examples"):
        crec_lab.load_benchmark(scenes, tasks={"a": ids})


def test_sgd_and_an_own_optimiser_take_the_steps_of_the_schedule(benchmark):
    class Pushes(crec_lab.Joint):
        def loss(self, batch):
            return 0.05 * self.model.subject.classify[1].bias[0]

    def moved(optimizer):
        options = {"epochs": 2, "batch_size": 10**6, "learning_rate": 1.0, "optimizer": optimizer}
        run = crec_lab.run(Pushes, benchmark, width=8, **options)
        return [run.model(stage).subject.classify[1].bias[0].item() for stage in (0, 1)]

    assert -np.diff(moved(torch.optim.SGD)) == pytest.approx(0.05 * (1 + 0.5))
    assert -np.diff(moved("sgd")) == pytest.approx(0.05 * (1 + 0.5 * 1.9))


def test_on_step_sees_every_step_and_changes_none(benchmark, runs, tmp_path, caplog):
    seen = []

    def watch(*step):
        seen.append((*step, torch.rand(1)))

    run = crec_lab.run("finetune", benchmark, folder=tmp_path, on_step=watch, **QUICK)
    assert_same_run(run, runs[2])
    steps, tasks, losses, _ = zip(*seen, strict=True)
    assert list(steps) == list(range(1, len(seen) + 1)) and losses[0] == run.history[1]["loss"]
    assert [tasks.count(name) for name in run.tasks] == [s["steps"] for s in run.stages[1:]]
    crec_lab.run("finetune", benchmark, folder=tmp_path, on_step=watch, **QUICK)
    assert "on_step is not called. Try reuse=False" in caplog.text
