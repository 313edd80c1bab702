"""Gathers a model's batches from a benchmark."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from crec_lab.batching import sampling
from crec_lab.batching.batch import Batch, Pairs, Regions
from crec_lab.batching.chosen import Ids, checked_ids, chosen_expressions, chosen_regions
from crec_lab.batching.epochs import Batches
from crec_lab.benchmark import Benchmark, RegionTable
from crec_lab.data.geometry import NO_NEIGHBOUR
from crec_lab.data.vocabulary import PAD, UNKNOWN
from crec_lab.errors import InputError
from crec_lab.models.wrappers import backbone_in


class Loader:
    def __init__(self, benchmark: Benchmark, model: nn.Module) -> None:
        self.benchmark, self.model = benchmark, backbone_in(model)
        self.model.shapes.require_fit(benchmark)
        self.image_of_example = benchmark.objects.boxes.image[benchmark.targets]
        self.was_read = np.zeros(len(benchmark.targets), dtype=bool)
        self.is_current = np.ones_like(self.was_read)  # the trainer narrows it to the task
        self.refuses_test = False  # True for the loader that the trainer gives to a method

    def shuffled(self, ids: Ids) -> list[list[int]]:
        """The ids of one epoch, cut into batches."""
        ids = checked_ids(self.benchmark, ids)
        images, targets = self.image_of_example[ids], self.benchmark.targets[ids]
        return sampling.shuffled_batches(ids, images, targets, self.model.settings.batch_size)

    def in_order(self, ids: list[int]) -> list[list[int]]:
        """The ids as a stream brings them, cut into batches."""
        count = sampling.batch_count(len(ids), self.model.settings.batch_size)
        return sampling.cut_between_refs(np.array(ids), self.benchmark.targets[ids], count)

    def batches(self, ids: Ids) -> Batches:
        """Each loop over the result gives every example once, shuffled and with new negatives."""
        return Batches(partial(self.shuffled, checked_ids(self.benchmark, ids)), self.load)

    @torch.inference_mode(False)  # or no gradient could be taken on the batch later
    def load(
        self,
        ids: Ids,
        old_ids: Ids = (),
        *more_ids: Ids,
        all_candidates: bool = False,
        seed: int | None = None,
        wrong_regions: Ids | None = None,
        wrong_expressions: Ids | None = None,
    ) -> Batch:
        """Each example with a wrong region and expression, which `seed` fixes if it is given.

        To choose them, give each example a place among its image's objects, or another's id.
        With `all_candidates`, each example with every annotated object of its image instead.
        """
        groups = [checked_ids(self.benchmark, group) for group in (ids, old_ids, *more_ids)]
        ids = np.concatenate(groups)
        if not len(ids):
            raise InputError("load() got no ids. During the first task a buffer is still empty.")
        if all_candidates:
            if wrong_regions is not None or wrong_expressions is not None:
                raise InputError("A batch of all candidates has no negatives to choose.")
            batch, _ = self.candidate_batch(ids, table=self.benchmark.objects)
        else:
            with torch.random.fork_rng(devices=[], enabled=seed is not None):
                if seed is not None:
                    torch.default_generator.manual_seed(seed)
                filled = [group for group in groups if len(group)]
                batch = self._with_negatives(filled, wrong_regions, wrong_expressions)
        self._mark_read(ids)
        # When a task recurs, its examples can be replayed too: only one group is the step's own.
        group = np.repeat(range(len(groups)), [len(group) for group in groups])
        is_new = self.is_current[ids] & (group == group[self.is_current[ids].argmax()])
        place = self.benchmark.objects.boxes.place_in_image(self.benchmark.targets[ids])
        return batch._replace(replayed=self._tensor(~is_new), target_place=self._tensor(place))

    def candidate_batch(
        self, ids: Ids, texts: list[str] | None = None, table: RegionTable | None = None
    ) -> tuple[Batch, np.ndarray]:
        """Each example paired with every candidate in its image, and each pair's candidate.

        `texts` stands in for the examples' own expressions, and `table` for the candidates.
        """
        ids = checked_ids(self.benchmark, ids)
        table, images = table or self.benchmark.candidates, self.image_of_example[ids]
        regions, expressions = table.boxes.in_images(images)
        tokens = self.benchmark.vocabulary.encode(texts) if texts else self.benchmark.tokens[ids]
        texts = texts or [self.benchmark.texts[id] for id in ids]
        return self._gather(table, ids, tokens, texts, images, regions, expressions), regions

    def _mark_read(self, ids: np.ndarray) -> None:
        examples = self.benchmark.dataset.examples
        if self.refuses_test and any(examples[id].split == "test" for id in ids.tolist()):
            raise InputError(
                "The method loads examples of the test split, so its accuracy would mean nothing. "
                "Take its ids from the task or from the buffer."
            )
        self.was_read[ids] = True

    def _with_negatives(
        self, groups: list[np.ndarray], chosen_places: Ids | None, chosen_ids: Ids | None
    ) -> Batch:
        """Drawn ones come from these examples and their images, so no other task can leak in."""
        ids = speakers = np.concatenate(groups)
        boxes, targets = self.benchmark.objects.boxes, self.benchmark.targets[ids]
        chance = self.model.settings.same_category_chance
        regions = sampling.wrong_regions(boxes, targets, chance)
        wrong = sampling.wrong_expressions(boxes, targets, [*map(len, groups)], chance)
        if chosen_places is not None:
            regions = chosen_regions(self.benchmark, ids, chosen_places, regions)
        if chosen_ids is not None:
            others = checked_ids(self.benchmark, chosen_ids, "wrong_expressions")
            wrong = chosen_expressions(self.benchmark, ids, others, wrong)
            speakers = np.concatenate([ids, others])
            self._mark_read(others)
        return self._three_blocks(ids, regions, speakers, wrong)

    def _three_blocks(
        self, ids: np.ndarray, wrong_regions: np.ndarray, speakers: np.ndarray, wrong: np.ndarray
    ) -> Batch:
        """`wrong` has positions among the `speakers`, the examples whose words are needed."""
        targets, own = self.benchmark.targets[ids], np.arange(len(ids))
        regions = np.concatenate([targets, wrong_regions, targets])

        # A row for each distinct expression. A model that reads the whole image gets a wrong
        # expression beside the target's image, so for it the image tells rows apart too.
        images = np.tile(self.image_of_example[ids], 3)
        rows = np.concatenate([own, own, wrong]) % (len(speakers) + 1)  # NO_RIVAL comes last
        keys = rows + (len(speakers) + 1) * images if self.model.reads_whole_images else rows
        _, first, expressions = np.unique(keys, return_index=True, return_inverse=True)
        blank = np.full(self.benchmark.tokens.shape[1], PAD)
        blank[0] = UNKNOWN
        tokens = np.vstack([self.benchmark.tokens[speakers], blank])[rows[first]]
        said = [*(self.benchmark.texts[id] for id in speakers.tolist()), ""]
        texts, table = [said[row] for row in rows[first].tolist()], self.benchmark.objects
        return self._gather(table, ids, tokens, texts, images[first], regions, expressions)

    def _gather(
        self,
        table: RegionTable,
        ids: np.ndarray,
        tokens: np.ndarray,
        texts: list[str],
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
            target_place=self._tensor(np.full(len(ids), -1)),
            text_vectors=self._tensor(self.benchmark.encode_texts(texts)).float(),
            wording=tuple(texts),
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

    def _floats(self, array: np.ndarray, rows: np.ndarray) -> Tensor:
        return self._tensor(np.asarray(array)[rows]).float()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.model.attribute_weights.device)
