"""Every answer of a model as a table, for the analysis of errors."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from crec_lab.benchmark import Benchmark
from crec_lab.data.boxes import Boxes, iou
from crec_lab.data.dataset import SPLITS
from crec_lab.errors import InputError, require_choice
from crec_lab.evaluation import NO_CANDIDATE, is_correct, predict
from crec_lab.lab.runs.class_lookup import MissingClassError
from crec_lab.lab.runs.rebuilding import benchmark_of
from crec_lab.lab.runs.run import Run
from crec_lab.models.backbone import MODULES, Backbone
from crec_lab.models.wrappers import backbone_in

log = logging.getLogger(__name__)


def answers_table(
    source: Run | Backbone,
    benchmark: Benchmark | None = None,
    *,
    split: str | None = None,
    stage: int = -1,
) -> pd.DataFrame:
    """Lists a model's answer to every expression, for an analysis of its errors.

    Args:
        source: a `Run`, or a model.
        benchmark: needed for a model, or for a run whose data has moved.
        split: by default the run's own, or "val" for a model.
        stage: the task after which a run's model is taken; by default the last.

    Returns:
        A DataFrame with a row for each expression. docs/extending.md lists its columns.
    """
    if isinstance(source, Run):
        benchmark, split = benchmark_of(source, benchmark), split or source.settings["split"]
    elif not isinstance(source, nn.Module) or benchmark is None or stage != -1:
        raise InputError("Give one run, or a model and its benchmark. Only a run has stages.")
    require_choice("split", split := split or "val", SPLITS)
    asked = [(task.name, id) for task in benchmark.tasks for id in task.ids[split]]
    table = pd.DataFrame(_question(benchmark, id, task) for task, id in asked)
    try:
        model = source.model(stage, benchmark) if isinstance(source, Run) else backbone_in(source)
    except MissingClassError as error:
        if not isinstance(source, Run) or split != source.settings["split"]:
            raise
        log.warning("The table has the saved answers, without their scores. %s", error)
        saved = source.checkpoint(stage)
        return table.join(_picks(benchmark, table.id, saved["choice"], saved["correct"]))
    found = predict(model, benchmark, table.id.tolist())
    scores = map(partial(_scores, benchmark), table.id, found.scores)
    weights = pd.DataFrame(found.module_weights, columns=[f"w_{module}" for module in MODULES])
    picks = _picks(benchmark, table.id, found.choice, found.correct)
    return pd.concat([table, picks, pd.DataFrame(scores), weights], axis=1)


def _question(benchmark: Benchmark, id: int, task: str) -> dict[str, Any]:
    dataset = benchmark.dataset
    example = dataset.examples[id]
    return {
        "id": id,
        "task": task,
        "split": dataset.test_parts.get(example.ref_id, example.split),
        "image_id": dataset.images[example.image].id,
        "ref_id": example.ref_id,
        "sentence_id": example.sentence_id,
        "expression": benchmark.texts[id],
        **_box("target", benchmark, dataset.objects, example.region),
    }


def _picks(
    benchmark: Benchmark, ids: pd.Series, choice: np.ndarray, correct: np.ndarray
) -> pd.DataFrame:
    boxes, targets = benchmark.candidates.boxes, benchmark.objects.boxes.xywh[benchmark.targets]
    picks = (
        {}
        if pick == NO_CANDIDATE
        else _box("picked", benchmark, boxes, pick)
        | {"iou": float(iou(boxes.xywh[pick], targets[id]))}
        for id, pick in zip(ids, choice, strict=True)
    )
    return pd.DataFrame({"correct": correct}).join(pd.DataFrame(picks))


def _scores(benchmark: Benchmark, id: int, scores: np.ndarray) -> dict[str, Any]:
    if not len(scores):
        return {"scores": []}
    image = np.array([benchmark.dataset.examples[id].image])
    candidates, _ = benchmark.candidates.boxes.in_images(image)
    right = scores[is_correct(benchmark, np.full(len(candidates), id), candidates)]
    return {
        "picked_score": float(scores.max()),
        "target_score": float(right.max()) if len(right) else np.nan,
        "scores": scores.tolist(),
    }


def _box(name: str, benchmark: Benchmark, boxes: Boxes, row: int) -> dict[str, Any]:
    sides = zip(("x", "y", "width", "height"), boxes.xywh[row].tolist(), strict=True)
    category = benchmark.dataset.categories[boxes.category[row]].name
    return {f"{name}_category": category} | {f"{name}_{side}": value for side, value in sides}
