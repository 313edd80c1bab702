"""Every answer of a model as a table, for the analysis of errors."""

from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from crec_lab.benchmark import Benchmark
from crec_lab.data.boxes import Boxes, iou
from crec_lab.data.dataset import SPLITS
from crec_lab.errors import InputError, require_choice
from crec_lab.evaluation import NO_CANDIDATE, is_correct, predict
from crec_lab.lab.runs.rebuilding import benchmark_of
from crec_lab.lab.runs.run import Run
from crec_lab.models.backbone import MODULES, Backbone
from crec_lab.models.wrappers import backbone_in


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
        benchmark = benchmark_of(source, benchmark)
        model, split = source.model(stage, benchmark), split or source.settings["split"]
    elif isinstance(source, nn.Module) and benchmark is not None and stage == -1:
        model, split = backbone_in(source), split or "val"
    else:
        raise InputError("Give one run, or a model and its benchmark. Only a run has stages.")
    require_choice("split", split, SPLITS)
    asked = [(task.name, id) for task in benchmark.tasks for id in task.ids[split]]
    found = predict(model, benchmark, [id for _, id in asked])
    answers = zip(asked, found.choice, found.correct, found.scores, strict=True)
    table = pd.DataFrame(
        _question(benchmark, id, task) | {"correct": correct} | _answer(benchmark, id, pick, scores)
        for (task, id), pick, correct, scores in answers
    )
    return table.assign(**{f"w_{m}": found.module_weights[:, at] for at, m in enumerate(MODULES)})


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


def _answer(benchmark: Benchmark, id: int, pick: int, scores: np.ndarray) -> dict[str, Any]:
    if pick == NO_CANDIDATE:
        return {"scores": []}
    boxes, example = benchmark.candidates.boxes, benchmark.dataset.examples[id]
    candidates, _ = boxes.in_images(np.array([example.image]))
    right = scores[is_correct(benchmark, np.full(len(candidates), id), candidates)]
    return {
        **_box("picked", benchmark, boxes, pick),
        "iou": float(iou(boxes.xywh[[pick]], benchmark.dataset.objects.xywh[[example.region]])[0]),
        "picked_score": float(scores.max()),
        "target_score": float(right.max()) if len(right) else np.nan,
        "scores": scores.tolist(),
    }


def _box(name: str, benchmark: Benchmark, boxes: Boxes, row: int) -> dict[str, Any]:
    sides = zip(("x", "y", "width", "height"), boxes.xywh[row].tolist(), strict=True)
    category = benchmark.dataset.categories[boxes.category[row]].name
    return {f"{name}_category": category} | {f"{name}_{side}": value for side, value in sides}
