"""Asks a model for the best candidate of each example."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from crec_lab.batching.loader import Ids, Loader
from crec_lab.benchmark import Benchmark
from crec_lab.data.boxes import iou
from crec_lab.models.backbone import Backbone
from crec_lab.models.modes import evaluating

NO_CANDIDATE = -1
FEATURE_VALUES_AT_ONCE = 20_000_000
PAIRS_AT_ONCE = 2_000


class Predictions(NamedTuple):
    choice: np.ndarray  # (examples,), a row of the candidates
    correct: np.ndarray  # (examples,)
    module_weights: np.ndarray  # (examples, 3), zero where there was no candidate


@torch.no_grad()
def predict(model: Backbone, loader: Loader, ids: Ids) -> Predictions:
    examples = np.asarray(ids)
    choice = np.full(len(examples), NO_CANDIDATE)
    weights = np.zeros((len(examples), 3), dtype=np.float32)
    with evaluating(model):
        for part in _parts(loader, examples):
            batch, candidates = loader.candidate_batch(examples[part])
            output = model(batch)
            owner, score = batch.pairs.expression.cpu().numpy(), output.score.cpu().numpy()
            best_first = np.lexsort((-score, owner))
            choice[part] = candidates[best_first[owner.searchsorted(np.arange(len(part)))]]
            weights[part] = output.module_weights.cpu().numpy()
    return Predictions(choice, is_correct(loader.benchmark, examples, choice), weights)


def is_correct(benchmark: Benchmark, ids: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """An annotated box must be the target itself; a detection must overlap it by more than half."""
    targets = benchmark.targets[ids]
    if benchmark.source["boxes"] == "annotated":
        return choice == targets
    overlap = iou(benchmark.candidates.boxes.xywh[choice], benchmark.objects.boxes.xywh[targets])
    return (choice != NO_CANDIDATE) & (overlap > 0.5)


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
