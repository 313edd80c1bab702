"""Asks a model for the best candidate of each example."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.batching.custom_negatives import Ids
from crec_lab.batching.loader import Loader
from crec_lab.benchmark import Benchmark
from crec_lab.data.boxes import iou
from crec_lab.data.dataset import SPLITS
from crec_lab.errors import require_choice, require_returned
from crec_lab.models.backbone import Backbone, Output
from crec_lab.models.guard import require_finite
from crec_lab.models.modes import measuring

NO_CANDIDATE = -1
FEATURE_VALUES_AT_ONCE = 20_000_000
PAIRS_AT_ONCE = 5_000


class Predictions(NamedTuple):
    choice: np.ndarray  # (examples,), a row of the candidates
    correct: np.ndarray  # (examples,)
    module_weights: np.ndarray  # (examples, 3), NaN without a candidate or modules
    correct_if_limited: np.ndarray  # (examples,), had it chosen among the allowed categories only
    scores: list[np.ndarray]  # for each example, one for each candidate of its image


def evaluate(model: Backbone, benchmark: Benchmark, split: str = "val") -> np.ndarray:
    """Measures how often the model picks the right box, on each task.

    Args:
        model: a backbone. Each of its layers keeps its mode.
        benchmark: the one that the model was made for.
        split: "train", "val" or "test".

    Returns:
        An array (tasks,) of accuracies in percent.
    """
    require_choice("split", split, SPLITS)
    tasks = [task.ids[split] for task in benchmark.tasks]
    return percent_by_task(predict(model, benchmark, np.concatenate(tasks)).correct, tasks)


def percent_by_task(correct: np.ndarray, tasks: list[list[int]]) -> np.ndarray:
    """`correct` has one task's examples after another's."""
    cuts = np.cumsum([len(ids) for ids in tasks])[:-1]
    return np.array([100 * part.mean() for part in np.split(correct, cuts)])


def predict(
    model: Backbone, benchmark: Benchmark, ids: Ids, allowed: np.ndarray | None = None
) -> Predictions:
    """`allowed` is a mask of shape (examples, categories)."""
    examples, loader = np.asarray(ids), Loader(benchmark, model)
    choice, limited = np.full((2, len(examples)), NO_CANDIDATE)
    weights = np.full((len(examples), 3), np.nan, dtype=np.float32)
    scores = [np.zeros(0, dtype=np.float32)] * len(examples)
    with measuring(loader.model):
        for part in _parts(loader, examples):
            batch, candidates = loader.candidate_batch(examples[part])
            output = answer(loader.model, batch)
            owner, score = batch.pairs.expression.cpu().numpy(), output.score.float().cpu().numpy()
            best = _best_of_each(owner, score)
            choice[part] = candidates[best]
            rows = np.split(score, np.flatnonzero(np.diff(owner)) + 1)
            for position, row in zip(part, rows, strict=True):
                scores[position] = row
            if output.module_weights is not None:
                weights[part] = output.module_weights.float().cpu().numpy()[best]
            if allowed is not None:
                may = allowed[part[owner], benchmark.candidates.boxes.category[candidates]]
                best = _best_of_each(owner, np.where(may, score, -np.inf))
                limited[part] = np.where(may[best], candidates[best], NO_CANDIDATE)
    correct, if_limited = (is_correct(benchmark, examples, picks) for picks in (choice, limited))
    return Predictions(choice, correct, weights, if_limited, scores)


def answer(model: Backbone, batch: Batch) -> Output:
    """The model's output at test time, with the bonus of the method that trained it."""
    output = model(batch)
    require_returned("forward", output, Output)
    require_returned("forward's score", output.score, Tensor, batch.pairs.region.shape)
    if model.score_bonus:
        bonus = torch.as_tensor(model.score_bonus(output, batch))
        require_returned("score_bonus", bonus, Tensor, output.score.shape if bonus.ndim else ())
        output = output._replace(score=output.score + bonus)
    require_finite("The model's scores are", output.score)
    return output


def is_correct(benchmark: Benchmark, ids: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """An annotated box must be the target, or a copy of it. A detection needs an IoU above 0.5."""
    targets, objects = benchmark.targets[ids], benchmark.objects.boxes
    picked, wanted = benchmark.candidates.boxes.xywh[choice], objects.xywh[targets]
    if benchmark.source["boxes"] == "annotated":
        fits = (picked == wanted).all(axis=-1) & (
            objects.category[choice] == objects.category[targets]
        )
    else:
        fits = iou(picked, wanted) > 0.5
    return fits & (choice != NO_CANDIDATE)


def _best_of_each(owner: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The position of each owner's highest score. The owners are in order."""
    return np.lexsort((-score, owner))[np.flatnonzero(np.diff(owner, prepend=-1))]


def _parts(loader: Loader, ids: np.ndarray) -> Iterator[np.ndarray]:
    """Positions in `ids`, cut between images so that each candidate is encoded once."""
    boxes, _, features = loader.benchmark.candidates
    image = loader.image_of_example[ids]
    candidates = boxes.count_in(image)
    order = np.argsort(image, kind="stable")
    order = order[candidates[order] > 0]
    pairs_at_once = min(PAIRS_AT_ONCE, FEATURE_VALUES_AT_ONCE // features.high[0].size)
    part = (candidates[order].cumsum() // pairs_at_once)[image[order].searchsorted(image[order])]
    if len(order):
        yield from np.split(order, np.flatnonzero(np.diff(part)) + 1)
