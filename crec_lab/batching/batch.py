"""A batch holds each distinct region and expression once, and the pairs of them to score.

Most of a model's work depends on the region alone or the expression alone, so sharing rows
between pairs is where the speed comes from.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from crec_lab.errors import InputError


class Regions(NamedTuple):
    low: Tensor  # (regions, cells, channels)
    high: Tensor  # (regions, cells, channels)
    location: Tensor  # (regions, 5)
    peer_offsets: Tensor  # (regions, 5 neighbours of the same category, 5)
    context_offsets: Tensor  # (regions, 5 neighbours, 5)
    context_features: Tensor  # (regions, 5 neighbours, channels)
    context_mask: Tensor  # (regions, 5 neighbours), 0 in an empty slot


class Pairs(NamedTuple):
    region: Tensor  # (pairs,), a row of the regions
    expression: Tensor  # (pairs,), a row of the tokens

    def by_region(self, values: Tensor) -> Tensor:
        """From one row per region to one row per pair."""
        return values.index_select(0, self.region)

    def by_expression(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.expression)

    def spread(self, regions: Regions, expressions: Tensor) -> tuple[Regions, Tensor]:
        """Both with one row for each pair."""
        return Regions(*map(self.by_region, regions)), self.by_expression(expressions)


class Batch(NamedTuple):
    """A training batch of n examples has 3n pairs, in three blocks.

    First (target, expression), then (wrong region, expression), then (target, wrong expression).
    """

    ids: Tensor  # (examples,)
    replayed: Tensor  # (examples,), true for those that were added to the current task's
    attributes: Tensor  # (examples, attributes)
    regions: Regions
    tokens: Tensor  # (expressions, words)
    images: Tensor  # (images, cells, channels); empty unless the backbone reads whole images
    image_of_expression: Tensor  # (expressions,)
    pairs: Pairs
    target_place: Tensor  # (examples,), among its image's objects; -1 at test time
    text_vectors: Tensor  # (expressions, channels); empty without a vision-language model
    wording: tuple[str, ...] = ()  # (expressions,), as they were written

    def per_pair(self) -> tuple[Regions, Tensor]:
        """The regions and the tokens with one row for each pair."""
        return self.pairs.spread(self.regions, self.tokens)

    def texts(self) -> list[str]:
        """Each pair's expression as it was written, in the order of `per_pair`."""
        return [self.wording[row] for row in self.pairs.expression.tolist()]

    def by_example(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """For a batch of all candidates: a row of scores for each example, padded with zeros.

        Also returns the mask, which is true where there is a candidate.
        """
        if (self.pairs.expression.diff() < 0).any():
            raise InputError("by_example needs a batch from load(ids, all_candidates=True).")
        counts = self.pairs.expression.bincount(minlength=len(self.ids))
        mask = torch.arange(int(counts.max()), device=counts.device) < counts[:, None]
        return scores.new_zeros(mask.shape).masked_scatter(mask, scores), mask

    def positives(self) -> "Batch":
        """Only the first block: row i of the regions and of the tokens is example i's own."""
        return self.only_pairs(slice(len(self.ids)))

    def one_example(self, position: int) -> "Batch":
        row = slice(position, position + 1)
        return self.only_pairs(slice(position, None, len(self.ids)))._replace(
            ids=self.ids[row],
            replayed=self.replayed[row],
            attributes=self.attributes[row],
            target_place=self.target_place[row],
        )

    def only_pairs(self, chosen: Tensor | slice) -> "Batch":
        """The chosen pairs, each with a row of its own in the regions and the tokens."""
        pairs = Pairs(self.pairs.region[chosen], self.pairs.expression[chosen])
        regions, tokens = pairs.spread(self.regions, self.tokens)
        rows = torch.arange(len(tokens), device=self.ids.device)
        return self._replace(
            regions=regions,
            tokens=tokens,
            image_of_expression=pairs.by_expression(self.image_of_expression),
            pairs=Pairs(rows, rows),
            text_vectors=pairs.by_expression(self.text_vectors),
            wording=self.wording and tuple(self.wording[row] for row in pairs.expression.tolist()),
        )
