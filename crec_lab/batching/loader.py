"""Gathers a model's batches from a benchmark."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from crec_lab.batching import sampling
from crec_lab.batching.batch import NO_RIVALS, Batch, Pairs, Regions, Rivals
from crec_lab.batching.custom_negatives import Ids, checked_ids, chosen_expressions, chosen_regions
from crec_lab.batching.epochs import Batches
from crec_lab.benchmark import Benchmark, RegionTable
from crec_lab.data.geometry import NO_NEIGHBOUR, largest_others
from crec_lab.data.vocabulary import PAD, UNKNOWN
from crec_lab.errors import InputError
from crec_lab.models.wrappers import backbone_in


class Loader:
    """Turns example ids into batches. It draws random numbers from torch's global generator.

    Args:
        benchmark: where the examples come from.
        model: the backbone, which sets the device and the batch size.
    """

    def __init__(self, benchmark: Benchmark, model: nn.Module) -> None:
        self.benchmark, self.model = benchmark, backbone_in(model)
        self.model.shapes.require_fit(benchmark)
        self.image_of_example = benchmark.objects.boxes.image[benchmark.targets]
        self.was_read = np.zeros(len(benchmark.targets), dtype=bool)
        self.is_current = np.ones_like(self.was_read)  # the trainer narrows it to the task
        self.refuses_test = False  # True for the loader that the trainer gives to a method

    def shuffled(self, ids: Ids) -> list[list[int]]:
        """Returns the `ids` in random order, cut into a list for each batch."""
        ids = checked_ids(self.benchmark, ids)
        images, targets = self.image_of_example[ids], self.benchmark.targets[ids]
        return sampling.shuffled_batches(ids, images, targets, self.model.settings.batch_size)

    def in_order(self, ids: list[int]) -> list[list[int]]:
        """Returns the `ids` in their given order, cut into a list for each batch."""
        count = sampling.batch_count(len(ids), self.model.settings.batch_size)
        return sampling.cut_between_refs(np.array(ids), self.benchmark.targets[ids], count)

    def batches(self, ids: Ids) -> Batches:
        """Returns the examples with these `ids` in shuffled batches of about `batch_size`.

        As with a DataLoader, each loop over the result is a new epoch, with new negatives, and
        `len` counts the batches of an epoch. `next` gives one batch.
        """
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
        """Returns one `Batch`, in which each example has a wrong region and a wrong expression.

        Args:
            ids: the step's own examples, as a list, an array or a tensor.
            old_ids: replayed examples. Their rows come after the others.
            more_ids: further lists of replayed examples.
            all_candidates: pair each example with every annotated object of its image instead.
            seed: makes the negatives the same in each call.
            wrong_regions: your own negatives: for each example, a position among its image's
                objects.
            wrong_expressions: your own negatives: for each example, the id of another.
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
        """Pairs each of the `ids` with every candidate in its image, as evaluation does.

        `texts` replaces the examples' expressions, and `table` the candidates. Returns the batch,
        and each pair's row in the table of candidates.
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
        ids = expression_ids = np.concatenate(groups)
        boxes, targets = self.benchmark.objects.boxes, self.benchmark.targets[ids]
        chance = self.model.settings.same_category_chance
        regions = sampling.wrong_regions(boxes, targets, chance)
        wrong = sampling.wrong_expressions(boxes, targets, [*map(len, groups)], chance)
        if chosen_places is not None:
            regions = chosen_regions(self.benchmark, ids, chosen_places, regions)
        if chosen_ids is not None:
            others = checked_ids(self.benchmark, chosen_ids, "wrong_expressions")
            wrong = chosen_expressions(self.benchmark, ids, others, wrong)
            expression_ids = np.concatenate([ids, others])
            self._mark_read(others)
        return self._three_blocks(ids, regions, expression_ids, wrong)

    def _three_blocks(
        self,
        ids: np.ndarray,
        wrong_regions: np.ndarray,
        expression_ids: np.ndarray,
        wrong: np.ndarray,
    ) -> Batch:
        """`expression_ids` are the examples whose words are needed, and `wrong` indexes them."""
        targets, own = self.benchmark.targets[ids], np.arange(len(ids))
        regions = np.concatenate([targets, wrong_regions, targets])

        # A row for each distinct expression. A model that reads the whole image gets a wrong
        # expression beside the target's image, so for it the image tells rows apart too.
        images = np.tile(self.image_of_example[ids], 3)
        rows = np.concatenate([own, own, wrong]) % (len(expression_ids) + 1)  # NO_RIVAL comes last
        keys = rows + (len(expression_ids) + 1) * images if self.model.reads_whole_images else rows
        _, first, expressions = np.unique(keys, return_index=True, return_inverse=True)
        blank = np.full(self.benchmark.tokens.shape[1], PAD)
        blank[0] = UNKNOWN
        tokens = np.vstack([self.benchmark.tokens[expression_ids], blank])[rows[first]]
        wording = [*(self.benchmark.texts[id] for id in expression_ids.tolist()), ""]
        texts, table = [wording[row] for row in rows[first].tolist()], self.benchmark.objects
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
            rivals=self._rivals(table, regions) if self.model.reads_rivals else NO_RIVALS,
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

    def _rivals(self, table: RegionTable, rows: np.ndarray) -> Rivals:
        others = largest_others(table.boxes, rows)
        is_there = (others != NO_NEIGHBOUR) & (rows != sampling.NO_RIVAL)[:, None]
        is_peer = is_there & (table.boxes.category[others] == table.boxes.category[rows, None])
        mask = self._tensor(is_there)[..., None]
        return Rivals(
            self._floats(table.geometry.location, others) * mask,
            self._floats(table.features.pooled, others) * mask,
            self._tensor(is_peer),
        )

    def _floats(self, array: np.ndarray, rows: np.ndarray) -> Tensor:
        return self._tensor(np.asarray(array)[rows]).float()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.model.attribute_weights.device)
