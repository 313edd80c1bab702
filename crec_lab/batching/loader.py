"""Gathers a model's batches from a benchmark."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from crec_lab.batching import sampling
from crec_lab.batching.batch import Batch, Pairs, Regions
from crec_lab.benchmark import Benchmark, RegionTable
from crec_lab.data.geometry import NO_NEIGHBOUR
from crec_lab.data.vocabulary import PAD, UNKNOWN
from crec_lab.errors import InputError
from crec_lab.models.backbone import Backbone

Ids = Sequence[int] | np.ndarray | Tensor


class Loader:
    def __init__(self, benchmark: Benchmark, model: Backbone) -> None:
        model.shapes.require_fit(benchmark)
        self.benchmark, self.model = benchmark, model
        self.image_of_example = benchmark.objects.boxes.image[benchmark.targets]
        self.was_read = np.zeros(len(benchmark.targets), dtype=bool)
        self.is_current = np.ones_like(self.was_read)  # the trainer narrows it to the task

    def shuffled(self, ids: Ids) -> list[list[int]]:
        """The ids of one epoch, cut into batches."""
        ids = self._checked(ids)
        images, targets = self.image_of_example[ids], self.benchmark.targets[ids]
        return sampling.shuffled_batches(ids, images, targets, self.model.settings.batch_size)

    def batches(self, ids: Ids) -> Iterator[Batch]:
        """One epoch: each example once, in a new order and with fresh negatives."""
        return map(self.load, self.shuffled(ids))

    def load(
        self,
        ids: Ids,
        old_ids: Ids = (),
        *more_ids: Ids,
        all_candidates: bool = False,
        seed: int | None = None,
    ) -> Batch:
        """Each example with a wrong region and expression, which `seed` fixes if it is given.

        With `all_candidates`, each example with every annotated object of its image instead.
        """
        groups = [self._checked(group) for group in (ids, old_ids, *more_ids)]
        ids = np.concatenate(groups)
        if not len(ids):
            raise InputError("load() got no ids. During the first task a buffer is still empty.")
        if all_candidates:
            batch, _ = self.candidate_batch(ids, table=self.benchmark.objects)
        else:
            with torch.random.fork_rng(devices=[], enabled=seed is not None):
                if seed is not None:
                    torch.default_generator.manual_seed(seed)
                batch = self._with_negatives([group for group in groups if len(group)])
        self.was_read[ids] = True
        # When a task recurs, its examples can be replayed too: only one group is the step's own.
        group = np.repeat(range(len(groups)), [len(group) for group in groups])
        is_new = self.is_current[ids] & (group == group[self.is_current[ids].argmax()])
        return batch._replace(replayed=self._tensor(~is_new))

    def candidate_batch(
        self, ids: Ids, tokens: np.ndarray | None = None, table: RegionTable | None = None
    ) -> tuple[Batch, np.ndarray]:
        """Each example paired with every candidate in its image, and each pair's candidate.

        `tokens` stands in for the examples' own expressions, and `table` for the candidates.
        """
        ids = self._checked(ids)
        table, images = table or self.benchmark.candidates, self.image_of_example[ids]
        regions, expressions = table.boxes.in_images(images)
        tokens = self.benchmark.tokens[ids] if tokens is None else tokens
        return self._gather(table, ids, tokens, images, regions, expressions), regions

    def _with_negatives(self, groups: list[np.ndarray]) -> Batch:
        """They come from these examples and their images, so no other task can leak in."""
        ids, chance = np.concatenate(groups), self.model.settings.same_category_chance
        boxes, targets = self.benchmark.objects.boxes, self.benchmark.targets[ids]
        regions = np.concatenate([targets, sampling.wrong_regions(boxes, targets, chance), targets])
        wrong = sampling.wrong_expressions(boxes, targets, [*map(len, groups)], chance)
        own = np.arange(len(ids))

        # A row for each distinct expression. A model that reads the whole image gets a wrong
        # expression beside the target's image, so for it the image tells rows apart too.
        images = np.tile(self.image_of_example[ids], 3)
        speakers = np.concatenate([own, own, wrong]) % (len(ids) + 1)  # NO_RIVAL comes last
        keys = speakers + (len(ids) + 1) * images if self.model.reads_whole_images else speakers
        _, first, expressions = np.unique(keys, return_index=True, return_inverse=True)
        blank = np.full(self.benchmark.tokens.shape[1], PAD)
        blank[0] = UNKNOWN
        tokens = np.vstack([self.benchmark.tokens[ids], blank])[speakers[first]]
        table = self.benchmark.objects
        return self._gather(table, ids, tokens, images[first], regions, expressions)

    def _gather(
        self,
        table: RegionTable,
        ids: np.ndarray,
        tokens: np.ndarray,
        image_of_expression: np.ndarray,
        region_of_pair: np.ndarray,
        expression_of_pair: np.ndarray,
    ) -> Batch:
        regions, region_rows = np.unique(region_of_pair, return_inverse=True)
        images, image_rows = np.unique(image_of_expression, return_inverse=True)
        cells = slice(None) if self.model.reads_whole_images else slice(0)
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
        regions = Regions(
            low=self._floats(features.low, rows),
            high=self._floats(features.high, rows),
            location=self._floats(geometry.location, rows),
            peer_offsets=self._floats(geometry.peer_offsets, rows),
            context_offsets=self._floats(geometry.context_offsets, rows),
            context_features=self._floats(features.pooled, context).mul_(mask[..., None]),
            context_mask=mask,
        )
        if sampling.NO_RIVAL in rows:  # which sorts first, and becomes a blank region
            for values in regions:
                values[0] = 0
        return regions

    def _checked(self, ids: Ids) -> np.ndarray:
        found, count = (
            np.array(ids.tolist() if isinstance(ids, Tensor) else ids),
            len(self.was_read),
        )
        are_whole = found.ndim == 1 and (found.dtype.kind in "iu" or not found.size)
        if not are_whole or (found < 0).any() or (found >= count).any():
            raise InputError(
                f'Give a list of ids from 0 to {count - 1}, such as task.ids["train"]; '
                f"got {repr(ids)[:60]}."
            )
        return found.astype(np.int64)

    def _floats(self, array: np.ndarray, rows: np.ndarray) -> Tensor:
        return self._tensor(np.asarray(array)[rows]).float()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.model.attribute_weights.device)
