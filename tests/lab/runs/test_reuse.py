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
from crec_lab.lab.support.fingerprints import fingerprint
from tests.released import program_950b083 as program
from tests.support import QUICK

TINY = {"width": 4, "epochs": 1, "progress": False}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path / "cache"))
    release = Path(__file__).parents[2] / "fixtures/release-950b083"
    return shutil.copytree(release / "data", tmp_path / "data")


def job_of(method, benchmark, seed=0, **overrides):
    return RunSpec([method], [seed], "laptop", overrides).jobs(benchmark, None)[0]


def cell(source):
    exec(compile(source, f"<cell {len(source)}>", "exec"), names := {"__name__": "__main__"})
    return names["Mine"]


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
        del manifest["photos"]
        (store / "manifest.json").write_text(json.dumps(manifest))
        store.rename(store.with_name(store.name.partition("-")[0]))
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
import functools, logging, math, random, re
from dataclasses import dataclass
import numpy as np, pandas as pd, torch
import crec_lab
SCALE, TABLE, SIZES = 2, pd.DataFrame({"w": [0.5, 4.0]}), {"a", "b"}
LAYER, WORD, LOSSES = torch.nn.PReLU(init=0.25), re.compile("left"), []
log = logging.getLogger("mine")
@functools.cache
def cached(x):
    return x + 11
def helper(loss, shift=np.array([3])):
    return loss * SCALE * TABLE.w[0] + LAYER(shift) + cached(len(SIZES)) + math.pi
@dataclass
class Mine(crec_lab.Method):
    shift = 1
    power: float = 1.0
    @torch.no_grad()
    def end_task(self, task):
        log.debug(random.sample, np.random.choice, [WORD.match(task.name) for _ in range(5)])
    def loss(self, batch):
        LOSSES.append(1)
        return helper(super().loss(batch).abs()) ** self.power + self.shift
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 2,", "= 3,"),
        ("* SCALE", "/ SCALE"),
        ("shift = 1", "shift = 2"),
        ("1.0", "2.0"),
        ("abs", "exp"),
        ("4.0", "5.0"),
        ('"b"', '"c"'),
        ("0.25", "0.5"),
        ("left", "right"),
        ("11", "12"),
        ("[3]", "[4]"),
        ("range(5)", "range(6)"),
        ("math.pi", "math.e"),
    ],
)
def test_editing_a_notebook_cell_never_returns_the_old_run(benchmark, old, new):
    unchanged = (
        "abs = None  # only an attribute has this name\n"
        + CELL
        + "LOSSES.append(7); random.random(); np.random.rand()"
    )
    first, again, edited = (
        job_of(cell(s), benchmark) for s in (CELL, unchanged, CELL.replace(old, new))
    )
    assert first.folder == again.folder != edited.folder and not first.reasons_not_to_reuse


@pytest.mark.parametrize(
    "edited",
    [
        "def scale(b, a): return b - a\nscale.by = 1",
        "def scale(a, *b): return a - b\nscale.by = 1",
        "def scale(a, b): return a - b\nscale.by = 2",
    ],
)
def test_a_functions_arguments_and_attributes_count(edited):
    def digest(source):
        return fingerprint(cell(f"{source}\ndef Mine(): return scale.by * scale(a=1, b=2)")).digest

    first = "def scale(a, b): return a - b\nscale.by = 1"
    assert digest(first) == digest(first) != digest(edited)


def test_features_are_extracted_again_when_only_arguments_names_change(data):
    template = """
import numpy as np
def first({0}, {1}): return {0}
def Mine(image, boxes): return np.full((len(boxes), 1), first(a=1, b=2))
"""
    functions = [cell(template.format(*names)) for names in ("ab", "ba", "ab")]
    files = {"data": data / "coco.json", "expressions": data / "said.csv"}
    found = [crec_lab.load_benchmark(**files, features=f).objects.features.low for f in functions]
    assert [low.max() for low in found] == [1, 2, 1] and found[0].filename == found[2].filename


def test_another_python_process_finds_the_same_digest(tmp_path):
    ask = "from crec_lab.lab.support.fingerprints import fingerprint; print(fingerprint(Mine()))"
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", CELL + ask], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(printed) == 1


def test_editing_the_library_in_a_running_kernel_changes_the_key(tmp_path, monkeypatch):
    before = identity.library_fingerprint()
    (tmp_path / "any_new_file.py").write_text("edited")
    monkeypatch.setattr(identity, "PACKAGE", tmp_path)
    after_restart = identity._hash_training_code()
    assert len({before, identity.library_fingerprint(), after_restart}) == 3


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
    assert len({job.folder for job in jobs}) == 3
    assert job_of("mas", tiny).folder == jobs[0].folder and not identity.is_patched()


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


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("open(os.devnull).close()", r"uses open\(\)"),
        ("task.ids or np.load('x.npy')", r"uses load\(\)"),
        ("os.environ.get('K')", "shell variable"),
        ("AXES.plot([1])", "type Axes"),
        ("next(ENDLESS)", "type generator"),
        ("from tests import support", "imports tests inside a function"),
    ],
)
def test_code_that_cannot_be_compared_trains_again_and_says_why(data, caplog, line, why):
    mine = cell(
        "import os, crec_lab, numpy as np, matplotlib.figure\n"
        "AXES, ENDLESS = matplotlib.figure.Figure().subplots(), (n for n in range(99))\n"
        f"class Mine(crec_lab.Method):\n    def end_task(self, task):\n        {line}"
    )
    benchmark = program.load(data)
    first = crec_lab.run(mine, benchmark, **TINY)
    assert "trained again" not in caplog.text
    second = crec_lab.run(mine, benchmark, **TINY)
    assert second.folder.name == f"{first.folder.name}-2"
    assert re.search(f"trained again, because its code .*{why}", caplog.text)
    assert crec_lab.run(mine, benchmark, reuse=True, **TINY).folder == second.folder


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
    assert trained([2, 3]) == {("old", 1, False)}  # not reloaded, so no worker can have it
    importlib.reload(module)
    assert trained() == {("edited", 1, True)}
    module.helpers.VALUE = 2
    assert trained() == {("edited", 2, False)}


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
    crec_lab.run(cell(source.format(1)), benchmark, **TINY)  # the edit is undone
    assert crec_lab.summary_table([*old, new]).seeds["Mine"] == 2

    copy = shutil.copytree(new.folder.parent, data / "copy")
    for file in (copy / new.folder.name).iterdir():  # as if it had been copied last
        os.utime(file, (4e9, 4e9))
    assert crec_lab.summary_table(crec_lab.load_runs(copy)).seeds["Mine"] == 2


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
