"""Gathers batches from a benchmark."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from crec_lab.batching.batch import Batch, Pairs, Regions
from crec_lab.batching.sampling import draw_negatives, shuffled_batches, uniform
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.data.boxes import Boxes
from crec_lab.data.geometry import NO_NEIGHBOUR
from crec_lab.data.vocabulary import PAD
from crec_lab.features.regions import RegionTable

Ids = Sequence[int] | np.ndarray


class Loader:
    def __init__(
        self, benchmark: Benchmark, settings: Settings, whole_images: bool = False
    ) -> None:
        self.benchmark = benchmark
        self.device = settings.device
        self.peer_chance = settings.same_category_chance
        self.whole_images = whole_images
        self.image_of_example = benchmark.objects.boxes.image[benchmark.targets]

    def shuffled(self, ids: Sequence[int], size: int) -> list[list[int]]:
        return shuffled_batches(ids, self.image_of_example[ids], self.benchmark.targets[ids], size)

    def training_batch(self, *groups: Ids) -> Batch:
        """The examples, each with a fresh wrong region and a fresh wrong expression.

        Both come from these examples and their images, so no other task can leak in. A wrong
        expression comes from the example's own group: if new phrases were always the wrong
        ones for replayed regions, the model would learn to tell the tasks apart and no more.
        """
        groups = tuple(group for group in groups if len(group))
        ids = np.concatenate(groups)
        boxes, targets = self.benchmark.objects.boxes, self.benchmark.targets[ids]
        images, own = self.image_of_example[ids], np.arange(len(ids))

        in_view, _ = regions_of(boxes, _distinct(images)[0])
        negatives = draw_negatives(
            boxes.image[in_view],
            boxes.category[in_view],
            in_view.searchsorted(targets),
            self.peer_chance,
        )
        regions = np.concatenate([targets, in_view[negatives], targets])
        wrong = [
            start + _wrong_expressions(boxes, targets[start:stop], self.peer_chance)
            for start, stop in pairwise([0, *accumulate(map(len, groups))])
        ]
        expressions = np.concatenate([own, own, *wrong])

        speakers = own
        if self.whole_images:  # a wrong expression is read beside the target's image, not its own
            keys = expressions + len(ids) * np.tile(images, 3)
            keys, expressions = np.unique(keys, return_inverse=True)
            images, speakers = np.divmod(keys, len(ids))
        tokens = self.benchmark.tokens[ids[speakers]]
        return self._gather(self.benchmark.objects, ids, tokens, images, regions, expressions)

    def candidate_batch(
        self, ids: Ids, tokens: np.ndarray | None = None, table: RegionTable | None = None
    ) -> tuple[Batch, np.ndarray]:
        """Each example paired with every candidate in its image, and each pair's candidate.

        `tokens` stands in for the examples' own expressions, and `table` for the candidates.
        """
        ids = np.asarray(ids)
        table, images = table or self.benchmark.candidates, self.image_of_example[ids]
        regions, expressions = regions_of(table.boxes, images)
        tokens = self.benchmark.tokens[ids] if tokens is None else tokens
        return self._gather(table, ids, tokens, images, regions, expressions), regions

    def _gather(
        self,
        table: RegionTable,
        ids: np.ndarray,
        tokens: np.ndarray,
        image_of_expression: np.ndarray,
        region_of_pair: np.ndarray,
        expression_of_pair: np.ndarray,
    ) -> Batch:
        regions, region_rows = _distinct(region_of_pair)
        images, image_rows = _distinct(image_of_expression)
        cells = slice(None) if self.whole_images else slice(0)
        return Batch(
            ids=self._tensor(ids),
            replayed=self._tensor(np.zeros(len(ids), dtype=bool)),
            attributes=self._floats(self.benchmark.attributes.labels, ids),
            regions=self._regions(table, regions),
            tokens=self._tensor(tokens[:, (tokens != PAD).any(axis=0)]),
            images=self._floats(table.features.whole_image[:, cells], images),
            image_of_expression=self._tensor(image_rows),
            pairs=Pairs(self._tensor(region_rows), self._tensor(expression_of_pair)),
        )

    def _regions(self, table: RegionTable, rows: np.ndarray) -> Regions:
        geometry, features = table.geometry, table.features
        context = geometry.context[rows]
        mask = self._tensor(context != NO_NEIGHBOUR).float()
        return Regions(
            low=self._floats(features.low, rows),
            high=self._floats(features.high, rows),
            location=self._floats(geometry.location, rows),
            peer_offsets=self._floats(geometry.peer_offsets, rows),
            context_offsets=self._floats(geometry.context_offsets, rows),
            context_features=self._floats(features.pooled, context).mul_(mask[..., None]),
            context_mask=mask,
        )

    def _floats(self, array: np.ndarray, rows: np.ndarray) -> Tensor:
        return self._tensor(np.asarray(array)[rows]).float()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def regions_of(boxes: Boxes, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All regions of the images, and for each the position of its image in `images`."""
    starts, counts = boxes.image.searchsorted(images), boxes.count_in(images)
    owner = np.repeat(np.arange(len(images)), counts)
    return np.arange(len(owner)) + (starts - counts.cumsum() + counts)[owner], owner


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As np.unique with the inverse, in fewer calls: this runs several times a step."""
    ordered = np.sort(values)
    distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    return distinct, distinct.searchsorted(values)


def _wrong_expressions(boxes: Boxes, targets: np.ndarray, peer_chance: float) -> np.ndarray:
    """For each example, draws another ref of the batch and then one of that ref's examples."""
    by_ref = targets.argsort(kind="stable")
    refs, own = _distinct(targets)
    starts = (counts := np.bincount(own)).cumsum() - counts
    negatives = draw_negatives(boxes.image[refs], boxes.category[refs], own, peer_chance)
    return by_ref[starts[negatives] + (uniform(len(targets)) * counts[negatives]).astype(np.int64)]
