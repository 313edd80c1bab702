"""Makes a saved run's model and benchmark again, and sees that they give the measured answers."""

import json
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.errors import InputError
from crec_lab.evaluation import predict
from crec_lab.lab.backbones import BACKBONES
from crec_lab.lab.loading import load_benchmark
from crec_lab.lab.runs.class_lookup import BENCHMARKS, find_class
from crec_lab.lab.runs.identity import class_fingerprint, code_version, is_ours, is_patched
from crec_lab.lab.runs.state import restore, set_attributes
from crec_lab.lab.support.digests import benchmark_digest, digest
from crec_lab.methods.method import Method, attach
from crec_lab.models.backbone import METHOD_MARK, Backbone, Shapes
from crec_lab.models.fast.unmodified import has_hooks
from crec_lab.seeds import isolated

if TYPE_CHECKING:
    from crec_lab.lab.runs.run import Run

NEAR_TIE = 0.01  # of the scores' standard deviation: another processor may round it the other way


def checked_model(run: "Run", stage: int, benchmark: Benchmark | None) -> Backbone:
    """Unless a user's code is known to be as it was, the model must repeat its saved answers."""
    model = rebuilt_model(run, stage)
    own = [class_fingerprint(kind) for kind in _classes(run) if not is_ours(kind)]
    is_unchanged = all(
        code in run.code["classes"] and not reasons_not_to_reuse
        for code, reasons_not_to_reuse in own
    )
    is_known = is_unchanged and (not own if run.code["rebuilds"] is None else run.code["rebuilds"])
    is_other_library = benchmark and (run.code_version != code_version() or is_patched())
    needs_check = is_other_library or not is_known
    if needs_check and not repeats_answers(model, benchmark_of(run, benchmark), run, stage):
        raise InputError(
            f"The model of {run.method} no longer gives the answers that were measured. Use the "
            "code that trained it. If that is unchanged, keep all that decides a score in "
            "parameters, buffers or plain attributes, add hooks in extend_model, and train again."
        )
    return model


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
        benchmark = given or BENCHMARKS.get(content) or _load(json.dumps(run.data["source"]))
    except InputError as error:
        raise InputError(
            f"{error} If the run's data has moved, or its features are your own, pass "
            "benchmark=load_benchmark(...)."
        ) from error
    saved = run.vocabulary
    if not saved.any_script or saved.max_tokens != benchmark.vocabulary.max_tokens:
        benchmark = replace(benchmark, vocabulary=saved)  # its texts were split in another way
    if benchmark.fingerprint != run.data["fingerprint"] or not _has_same_values(run, benchmark):
        raise InputError(
            "This run was trained on other data, tasks or features. Pass the benchmark that it "
            "used: load_benchmark(**run.data['source']), with any edits that you made to it."
        )
    return benchmark


def _has_same_values(run: "Run", benchmark: Benchmark) -> bool:
    """Features that were extracted again may round differently, but must give the same answers."""
    if not run.data["content"] or run.data["content"] == benchmark_digest(benchmark):
        return True
    ids = [id for task in benchmark.tasks for id in task.ids[run.settings["split"]]]
    is_same_split = ids == run.checkpoint(0)["ids"].tolist()
    return is_same_split and repeats_answers(rebuilt_model(run, -1), benchmark, run, -1)


def _classes(run: "Run") -> list[Any]:
    """The backbone's class, and then the method's if the model needs it."""
    name, digests = run.settings["backbone"], run.code["classes"]
    backbone = BACKBONES.get(name) or find_class(name, Backbone, run.folder, digests)
    if not run.code["changes_the_model"]:
        return [backbone]
    return [backbone, find_class(run.code["method"], Method, run.folder, digests)]


@lru_cache(maxsize=2)
def _load(source: str) -> Benchmark:
    return load_benchmark(**json.loads(source))
