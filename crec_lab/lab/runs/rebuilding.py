"""Makes a saved run's model and benchmark again, and sees that they give the measured answers."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
import torch

from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.errors import InputError
from crec_lab.evaluation import predict
from crec_lab.lab.backbones import BACKBONES
from crec_lab.lab.loading import load_benchmark
from crec_lab.lab.migrations import as_the_run_saw
from crec_lab.lab.runs.class_lookup import CLASSES, find_class
from crec_lab.lab.runs.identity import library_now
from crec_lab.lab.runs.state import restore, set_attributes
from crec_lab.lab.support.digests import benchmark_digest, digest
from crec_lab.methods.method import Method, attach
from crec_lab.models.backbone import METHOD_MARK, Backbone, Shapes
from crec_lab.models.fast.unmodified import has_hooks
from crec_lab.seeds import isolated

if TYPE_CHECKING:
    from crec_lab.lab.runs.run import Run

NEAR_TIE = 0.01  # of the scores' standard deviation: another processor may round it the other way
IN_MEMORY: WeakValueDictionary[str, Benchmark] = WeakValueDictionary()  # by their content
_KEPT: set[Benchmark] = set()  # those that the models of a user's code are checked on


def remember(run: "Run", classes: tuple[type, ...], benchmark: Benchmark) -> None:
    IN_MEMORY[run.data["content"]] = benchmark
    if not run.code["stands_alone"]:
        CLASSES[run.folder] = classes
        _KEPT.add(benchmark)


def checked_model(run: "Run", stage: int, benchmark: Benchmark | None) -> Backbone:
    """The model must repeat its saved answers, unless the run stands alone and nothing has changed.

    A change of the library counts only if the data is given, so that `ground` needs none.
    """
    model = rebuilt_model(run, stage)
    has_changed = benchmark and run.code["library"] != library_now().digest
    needs_check = has_changed or not run.code["stands_alone"]
    if needs_check and not repeats_answers(model, benchmark_of(run, benchmark), run, stage):
        raise InputError(
            f"The model of {run.method} no longer gives the answers that were measured. Use the "
            "code that trained it. If that is unchanged, keep all that decides a score in "
            "parameters, buffers or plain attributes, add hooks in extend_model, and train again."
        )
    return model


def stands_alone(run: "Run", benchmark: Benchmark) -> bool:
    """Whether each stage gives its answers again without any class of the user's."""
    if run.code["changes_the_model"] or run.settings["backbone"] not in BACKBONES:
        return False
    with suppress(
        InputError
    ):  # the run's figures hold all the same, and run.model() names the cause
        stages = range(len(run.stages))
        return all(repeats_answers(rebuilt_model(run, at), benchmark, run, at) for at in stages)
    return False


def rebuilt_model(run: "Run", stage: int) -> Backbone:
    settings, saved = Settings(**run.settings), run.checkpoint(stage)
    words, tasks = run.vocabulary.words, settings.tasks_told(len(run.tasks))
    backbone, *methods = _classes(run)
    with isolated(0):
        model = backbone(Shapes(**run.data["shapes"], vocabulary=words, tasks=tasks), settings)
        for kind in methods:
            method = kind.__new__(kind)
            vars(method).update(run.checkpoint(0)["method"])
            attach(method, model)
            restore(method, saved["method"])
        try:
            model.load_state_dict(saved["model"])
        except RuntimeError as error:
            raise InputError(
                f"The saved weights of {run.method} do not fit its classes as they are now. Use "
                f"the code that trained it, and add layers in extend_model only. {error}"
            ) from error
        set_attributes(model, saved["modes"])
        if methods and (model.score_bonus or any(map(has_hooks, model.modules()))):
            mark = bytes.fromhex(digest(run.folder.name, stage % len(run.stages)))
            model.register_buffer(METHOD_MARK, torch.tensor(list(mark[:8])))
    return model.eval()


def repeats_answers(model: Backbone, benchmark: Benchmark, run: "Run", stage: int) -> bool:
    saved = run.checkpoint(stage)
    with isolated(0):
        found = predict(model, benchmark, saved["ids"])
    tolerance = NEAR_TIE * np.concatenate(found.scores).std()
    for example in np.flatnonzero(found.choice != saved["choice"]):
        scores = found.scores[example]
        saved_place = benchmark.candidates.boxes.place_in_image(saved["choice"][example])
        if scores.max() - scores[saved_place] >= tolerance:
            return False
    return True


def benchmark_of(run: "Run", given: Benchmark | None) -> Benchmark:
    """The run's data: as given, as still in memory, or read again from its files."""
    content = run.data["content"]
    try:
        benchmark = given or IN_MEMORY.get(content) or _load(json.dumps(run.data["source"]))
    except InputError as error:
        raise InputError(
            f"{error} If the run's data has moved, or its features are your own, pass "
            "benchmark=load_benchmark(...)."
        ) from error
    benchmark = as_the_run_saw(benchmark, run.vocabulary, run.data["extractor"])
    if benchmark.fingerprint != run.data["fingerprint"] or not _has_same_values(run, benchmark):
        raise InputError(
            "This run was trained on other data, tasks or features. Pass the benchmark that it "
            "used: load_benchmark(**run.data['source']), with any edits that you made to it."
        )
    return benchmark


def images_of(run: "Run", given: Benchmark | None) -> np.ndarray:
    """The image of each evaluated example. If the run's files lack them, its data has them."""
    saved = run.checkpoint(0)
    if "images" in saved:
        return saved["images"]
    examples = benchmark_of(run, given).dataset.examples
    return np.array([examples[id].image for id in saved["ids"]])


def _has_same_values(run: "Run", benchmark: Benchmark) -> bool:
    """Features that were extracted again may round differently, but must give the same answers."""
    if run.data["content"] == benchmark_digest(benchmark):
        return True
    ids = [id for task in benchmark.tasks for id in task.ids[run.settings["split"]]]
    is_same_split = ids == run.checkpoint(0)["ids"].tolist()
    return is_same_split and repeats_answers(rebuilt_model(run, -1), benchmark, run, -1)


def _classes(run: "Run") -> list[Any]:
    """The backbone's class, and then the method's if the model needs it."""
    name, own = run.settings["backbone"], run.code["sources"]
    backbone = BACKBONES.get(name) or find_class(name, Backbone, run.folder, own)
    if not run.code["changes_the_model"]:
        return [backbone]
    return [backbone, find_class(run.code["method"], Method, run.folder, own)]


@lru_cache(maxsize=2)
def _load(source: str) -> Benchmark:
    return load_benchmark(**json.loads(source))
