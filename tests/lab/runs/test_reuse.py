"""A saved run is reused when it is known to be the same run, and only then."""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import crec_lab
from crec_lab import InputError
from crec_lab.lab.experiments.run_spec import RunSpec
from crec_lab.lab.runs import identity
from crec_lab.lab.support import digests
from crec_lab.lab.support.digests import benchmark_digest
from tests.released import program_950b083 as program
from tests.support import QUICK, assert_same_run, in_a_cell

TINY = {"width": 4, "epochs": 1, "progress": False}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path / "cache"))
    release = Path(__file__).parents[2] / "fixtures/release-950b083"
    return shutil.copytree(release / "data", tmp_path / "data")


def job_of(method, benchmark, seed=0, **overrides):
    return RunSpec([method], [seed], "laptop", overrides).jobs(benchmark, None)[0]


def cell(source):
    return in_a_cell(source)["Mine"]


def test_only_an_unchanged_request_is_reused(benchmark, runs, steps):
    assert crec_lab.run("finetune", benchmark, **QUICK).folder == runs[2].folder and not steps
    labels = crec_lab.load_benchmark(**benchmark.source | {"features": "labels"})
    changes = [{}, {"seed": 1}, {"strength": 9}, {"epochs": 9}, {"optimizer": "sgd"}]
    jobs = [job_of("mas", labels), *(job_of("mas", benchmark, **change) for change in changes)]
    assert len({job.folder for job in jobs}) == 6


def with_features(benchmark, **arrays):
    table = benchmark.objects._replace(features=benchmark.objects.features._replace(**arrays))
    return replace(benchmark, objects=table, candidates=table)


@pytest.mark.parametrize(
    "edit",
    [
        lambda b: b.tasks[0].ids["train"].pop(),
        lambda b: b.tasks[0].ids["val"].append(b.tasks[1].ids["val"].pop(0)),
        lambda b: b.tasks.reverse(),
        lambda b: b.tokens.__setitem__((0, 0), 1),
        lambda b: b.objects.geometry.location.fill(0),
        lambda b: b.dataset.examples.__setitem__(0, b.dataset.examples[0]._replace(text="x")),
        lambda b: with_features(b, high=b.objects.features.high * 0),
        lambda b: with_features(b, high=b.objects.features.high[::-1]),
    ],
)
def test_an_edited_benchmark_makes_a_new_run(data, edit, monkeypatch):
    monkeypatch.setattr(digests, "REMEMBERED_FROM_BYTES", 0)
    before = job_of("joint", benchmark := program.load(data)).folder
    assert before == job_of("joint", program.load(data)).folder
    edited = edit(benchmark)
    edited = edited if isinstance(edited, crec_lab.Benchmark) else benchmark
    assert job_of("joint", edited).folder != before


@pytest.mark.parametrize("remembered_from", [0, 10**9])
@pytest.mark.parametrize("store_names_its_images", [True, False])
def test_another_image_gets_new_features_and_the_old_ones_stay(
    data, monkeypatch, remembered_from, store_names_its_images
):
    monkeypatch.setattr(digests, "REMEMBERED_FROM_BYTES", remembered_from)
    before = program.load(data)
    if not store_names_its_images:
        store = Path(before.objects.features.low.filename).parent
        manifest = json.loads((store / "manifest.json").read_text())
        first = {
            "format_version": 1,
            "extractor": before.extractor,
            "images": 20,
            "images_done": 20,
        }
        first |= {"boxes": {"fingerprint": manifest["inputs"]["boxes"]}}
        (store / "manifest.json").write_text(json.dumps(first))
    file = data / before.dataset.images[3].file_name
    original = file.read_bytes()
    PIL.Image.new("RGB", PIL.Image.open(file).size, "black").save(file)
    after = program.load(data)
    assert (after.objects.features.low[after.objects.boxes.of_image(3)] == 1).all()
    assert benchmark_digest(after) != benchmark_digest(before)
    file.write_bytes(original)
    assert benchmark_digest(program.load(data)) == benchmark_digest(before)
    assert len(list(data.parent.glob("cache/features/*"))) == 2
    file.unlink()
    with pytest.raises(InputError, match="Cannot find the image"):
        program.load(data)


CELL = """
from dataclasses import dataclass
import crec_lab
SCALE = 2
@dataclass
class Mine(crec_lab.Method):
    power: float = 1.0
    def end_task(self, task):
        self.scale = SCALE
"""


def test_a_users_code_is_trained_each_time(data):
    benchmark, scales = program.load(data), []
    for scale in "23":
        run = crec_lab.run(cell(CELL.replace("2", scale)), benchmark, **TINY)
        scales.append(run.checkpoint()["method"]["scale"])
    assert scales == [2, 3] and run.folder.name.endswith("-2")


def test_reuse_true_goes_by_the_text_of_the_class_and_its_options(tiny):
    def folder(source, **options):
        return job_of(cell(source), tiny, reuse=True, **options).folder

    assert folder(CELL) == folder(f"# above\n{CELL}\nbelow = 1")
    edited = folder(CELL.replace("= SCALE", "= -SCALE"))
    assert len({folder(CELL), edited, folder(CELL, power=2)}) == 3


def test_what_has_no_text_is_trained_again_and_says_why(data, caplog):
    class Weighted(crec_lab.Method):
        def __init__(self, weights):
            super().__init__()
            self.weights = weights

    benchmark = program.load(data)
    for method, part in [
        (type("Made", (crec_lab.Method,), {}), "Made"),
        (Weighted(np.ones(2)), "weights"),
    ]:
        first, second = (crec_lab.run(method, benchmark, reuse=True, **TINY) for _ in "12")
        assert first.folder != second.folder and re.search(f"no text of .*{part} ", caplog.text)


def test_classes_with_one_text_never_share_a_run(tiny, tmp_path):
    methods = {scale: cell(CELL.replace("2", scale)) for scale in "34"}
    runs = crec_lab.compare(methods, tiny, workers=1, folder=tmp_path, **TINY)
    assert [run.checkpoint()["method"]["scale"] for run in runs] == [3, 4]
    with pytest.raises(InputError, match="3 and 4 have the same source text"):
        crec_lab.compare(methods, tiny, reuse=True, **TINY)


def test_a_file_is_read_afresh_and_an_imported_class_keeps_its_own_text(data, monkeypatch):
    monkeypatch.syspath_prepend(data)
    (file := data / "edited_after_import.py").write_text(CELL)
    imported, benchmark = importlib.import_module(file.stem).Mine, program.load(data)
    file.write_text(CELL.replace("= SCALE", "= 5 * SCALE"))
    old, new = (crec_lab.run(method, benchmark, **TINY) for method in (imported, f"{file}:Mine"))
    assert [run.checkpoint()["method"]["scale"] for run in (old, new)] == [2, 10]
    assert old.code["sources"] == {f"{file.stem}:Mine": CELL.partition("SCALE = 2\n")[2]}
    assert new.code["files"] == {file.name: file.read_text()}


@pytest.mark.parametrize(
    ("reuse", "advice"), [(None, "Mine will start anew"), (True, "carry on from the last save")]
)
def test_an_interruption_says_what_the_same_call_would_do(data, steps, reuse, advice):
    def stop_in_task_2(_step, task, _loss):
        if task == "building":
            raise KeyboardInterrupt

    mine, benchmark = cell(CELL), program.load(data)
    with pytest.raises(KeyboardInterrupt, match=advice):
        crec_lab.run(mine, benchmark, reuse=reuse, on_step=stop_in_task_2, **TINY)
    steps.clear()
    run = crec_lab.run(mine, benchmark, reuse=reuse, **TINY)
    assert len(steps) == sum(stage["steps"] for stage in run.stages[2 if reuse else 1 :])


def test_renaming_trains_nothing_and_reading_writes_nothing(data, steps):
    first = crec_lab.run("er", benchmark := program.load(data), **TINY)
    steps.clear()
    renamed = crec_lab.run(crec_lab.ER, benchmark, name="replay", **TINY)
    assert renamed.method == crec_lab.load_runs(first.folder)[0].method == "replay" and not steps
    times = {file: file.stat().st_mtime_ns for file in first.folder.iterdir()}
    crec_lab.run("er", benchmark, name="replay", **TINY)
    assert times == {file: file.stat().st_mtime_ns for file in first.folder.iterdir()}


@pytest.mark.parametrize(
    "settings", [{"epochs": 2, "optimizer": "sgd"}, {"online": True, "windows": 3}]
)
@pytest.mark.parametrize("method", ["m-em-high", "{}.py:Mine"])
def test_a_runs_call_gives_the_run_again(data, monkeypatch, method, settings):
    monkeypatch.chdir(data)
    module = f"repeated_{min(settings)}"
    Path(f"{module}.py").write_text(CELL)
    method = method.format(module)
    run = crec_lab.run(method, program.load(data), seed=3, width=4, folder="first", **settings)
    again = in_a_cell(run.call())["run"]
    assert again.folder != run.folder and again.method == run.method
    assert_same_run(again, run)


def test_features_are_extracted_again_when_a_value_that_their_function_reads_changes(data):
    source = (
        "import numpy as np\nVALUE = {}\ndef Mine(_, boxes): return np.full((len(boxes), 1), VALUE)"
    )
    functions = [cell(source.format(value)) for value in (1, 1.125, 1)]
    files = {"data": data / "coco.json", "expressions": data / "said.csv"}
    found = [crec_lab.load_benchmark(**files, features=f).objects.features.low for f in functions]
    assert [low.max() for low in found] == [1, 1.125, 1] and found[0].filename == found[2].filename


def test_only_an_edit_of_the_training_code_changes_the_key(tmp_path, monkeypatch):
    before = identity.library_now()
    monkeypatch.setattr(
        identity, "PACKAGE", shutil.copytree(identity.PACKAGE, tmp_path / "crec_lab")
    )
    (tmp_path / "crec_lab/lab/datasets/refer.py").write_text("edited")
    assert identity.library_now() == before
    (tmp_path / "crec_lab/buffer.py").write_text("edited")
    assert identity.library_now() != before


PATCHES = {
    "a hook": "crec_lab.MAS.weigh = lambda self, x: {} * x",
    "a constant": "word_replay.PHRASES = {}",
    "the sampler": "sampling.uniform = lambda count: np.full(count, 1 / {})",
    "a partial": "sampling.batch_count = functools.partial(max, {})",
    "the trainer": "trainer.Trainer.train_step = lambda *_: {}",
    "evaluation": "evaluation.is_correct = lambda *_: {}",
    "a tuple": "recorder.PROBE_POINTS = (1 / {}, 1)",
    "a property": "crec_lab.Benchmark.unused = property(lambda _: {})",
    "a mock": "evaluation.answer = mock.Mock(return_value={})",
    "a borrowed name": "trainer.update = functools.wraps(optimizers.update)(lambda *_: {})",
    "a decorated one": "trainer.predict = torch.no_grad()(lambda *_: {})",
}
PATCHING = """
import functools
from unittest import mock
import numpy as np, torch, crec_lab
from crec_lab import evaluation, optimizers, trainer
from crec_lab.batching import sampling
from crec_lab.extras import word_replay
from crec_lab.lab.runs import recorder
"""


@pytest.mark.parametrize("kind", PATCHES)
def test_patching_the_library_makes_a_new_run(tiny, monkeypatch, kind):
    exec(PATCHING, names := {"__name__": "__main__"})
    owner, _, name = PATCHES[kind].partition(" =")[0].rpartition(".")
    jobs = [job_of("mas", tiny)]
    with monkeypatch.context() as patch:
        patch.setattr(eval(owner, names), name, None, raising=False)  # to have it put back
        for value in (2, 3):
            exec(PATCHES[kind].format(value), names)
            jobs.append(job_of("mas", tiny))
    reusable = [job.folder for job in jobs if job.may_reuse]
    assert len(set(reusable)) == len(reusable) == (3 if kind in ("a constant", "a tuple") else 1)
    assert job_of("mas", tiny).folder == jobs[0].folder and not identity.library_now().is_patched


def test_a_checkout_with_other_line_ends_reuses_runs_and_scenes(tiny, tmp_path):
    copy = shutil.copytree(identity.PACKAGE, tmp_path / "crec_lab")
    for file in copy.rglob("*.py"):
        file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    code = f"""
import crec_lab
from crec_lab.lab.datasets import scenes
scenes.make_once = lambda *_: None
run = crec_lab.run("finetune", crec_lab.load_benchmark(**{tiny.source}), **{TINY})
print(crec_lab.__file__, run.folder, scenes.built_in_scenes(), sep="\\n")
"""
    here, there = (
        subprocess.check_output([sys.executable, "-c", code], cwd=home, text=True).splitlines()
        for home in (identity.PACKAGE.parent, tmp_path)
    )
    assert here[0] != there[0] and here[1:] == there[1:]


def test_reuse_false_trains_beside_the_saved_run(data):
    first, second = (crec_lab.run("joint", program.load(data), reuse=False, **TINY) for _ in "12")
    assert len(crec_lab.load_runs(first.folder.parent)) == 2 and first.folder != second.folder


MODULE = """
import os, crec_lab, helpers_of_mine as helpers
class Mine(crec_lab.Method):
    def end_task(self, task):
        self.seen, self.process = ({!r}, helpers.VALUE), os.getpid()
"""


def test_workers_train_the_code_that_the_caller_has_loaded(data, monkeypatch):
    monkeypatch.syspath_prepend(data)
    (data / "helpers_of_mine.py").write_text("VALUE = 1")
    (data / "edited_mine.py").write_text(MODULE.format("old"))
    module, benchmark = importlib.import_module("edited_mine"), program.load(data)

    def trained(seeds=(0, 1)):
        runs = crec_lab.compare([module.Mine], benchmark, seeds=seeds, workers=2, **TINY)
        states = [run.checkpoint()["method"] for run in runs]
        return {(*state["seen"], state["process"] != os.getpid()) for state in states}

    assert trained() == {("old", 1, True)}
    (data / "edited_mine.py").write_text(MODULE.format("edited"))
    assert trained([2, 3]) == {("old", 1, True)}  # it has not been reloaded
    importlib.reload(module)
    assert trained() == {("edited", 1, True)}
    module.helpers.VALUE = 2
    assert trained() == {("edited", 2, True)}


def test_a_notebooks_dataclass_trains_in_the_workers(data):
    mine = cell("""
import os, random, dataclasses, crec_lab
@dataclasses.dataclass
class Mine(crec_lab.Replay):
    needed: int
    sizes: list = dataclasses.field(default_factory=list)
    capacity = 3
    def end_task(self, task):
        self.buffer, self.process = random.sample(task.ids, self.capacity), os.getpid()
""")
    runs = crec_lab.compare([mine(1)], program.load(data), seeds=[0, 1], workers=2, **TINY)
    assert runs[0].options == {"capacity": 3, "replay_size": 40, "needed": 1, "sizes": "[]"}
    assert all(run.checkpoint()["method"]["process"] != os.getpid() for run in runs)


def test_runs_of_edited_code_are_never_averaged_with_the_old(data):
    source = "import crec_lab\nclass Mine(crec_lab.Method):\n    version = {}"
    benchmark = program.load(data)
    old = crec_lab.compare([cell(source.format(1))], benchmark, seeds=[0, 1], workers=1, **TINY)
    new = crec_lab.run(cell(source.format(2)), benchmark, **TINY)
    seeds = crec_lab.summary_table([*old, new]).seeds
    assert seeds.tolist() == [2, 1] and seeds.index[0].startswith("Mine(earlier=")
    assert seeds.index[1] == "Mine"

    copy = shutil.copytree(new.folder.parent, data / "copy")
    for file in (copy / old[0].folder.name).iterdir():  # as if it had been copied last
        os.utime(file, (4e9, 4e9))
    assert crec_lab.summary_table(crec_lab.load_runs(copy)).seeds["Mine"] == 1


def test_runs_of_one_name_are_told_apart_by_their_options(data):
    benchmark = program.load(data)
    runs = [crec_lab.run(cell(CELL.replace("1.0", power)), benchmark, **TINY) for power in "34"]
    assert crec_lab.summary_table(runs).index.tolist() == ["Mine(power=3)", "Mine"]
    runs += crec_lab.compare(["er", "n-em"], benchmark, workers=1, **TINY)
    table = crec_lab.results_table(runs)
    assert table.power.tolist()[:2] == [3, 4] and table.replay_size.tolist()[2:] == [10, 40]
    assert "capacity" not in table


def test_another_tools_run_json_is_passed_over(data, tmp_path):
    crec_lab.run("joint", program.load(data), folder=tmp_path / "out", **TINY)
    for name, text in {"a": '{"status": "COMPLETED"}', "b": "[]", "c": ""}.items():
        (tmp_path / "out" / name).mkdir()
        (tmp_path / "out" / name / "run.json").write_text(text)
    assert len(crec_lab.load_runs(tmp_path / "out")) == 1


def test_weights_or_scores_that_are_not_finite_are_an_error(data):
    class Breaks(crec_lab.Joint):
        def end_task(self, task):
            self.model.subject.classify[1].bias.data[0] = np.nan  # which no score depends on

    with pytest.raises(InputError, match="subject.classify.1.bias are not finite"):
        crec_lab.run(Breaks, program.load(data), **TINY)
    with pytest.raises(InputError, match="scores are not finite"):
        crec_lab.run("joint", program.load(data), learning_rate=1e30, **TINY)
    assert not list(data.parent.rglob("run.json"))


def test_a_loss_that_explodes_is_a_caveat_in_tables_and_figures(data):
    class Explodes(crec_lab.Method):
        scale = 1

        def loss(self, batch):
            return super().loss(batch) * self.scale

        def end_task(self, task):
            self.scale = 1e6

    runs = crec_lab.compare(["finetune", Explodes], program.load(data), workers=1, **TINY)
    calm, exploded = crec_lab.results_table(runs).caveats
    assert "exploded" not in calm and "Explodes, seed 0: the loss exploded" in exploded
    assert "exploded" in crec_lab.plot_curve(runs).texts[0].get_text()
