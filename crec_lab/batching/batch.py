"""A batch holds each distinct region and expression once, and the pairs of them to score.

Most of a model's work depends on the region alone or the expression alone, so sharing rows
between pairs is where the speed comes from.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from crec_lab.errors import InputError


class Regions(NamedTuple):
    """What a model sees of each region.

    Attributes:
        low: (regions, cells, channels), features from an early layer.
        high: (regions, cells, channels), features from the last layer.
        location: (regions, 5): left, top, right, bottom and area, as shares of the image.
        peer_offsets: (regions, 5, 5), the offsets of the five nearest objects of its category.
        context_offsets: (regions, 5, 5), those of five neighbours, other categories first.
        context_features: (regions, 5, channels), the features of those neighbours.
        context_mask: (regions, 5), 0 where there is no neighbour.
    """

    low: Tensor
    high: Tensor
    location: Tensor
    peer_offsets: Tensor
    context_offsets: Tensor
    context_features: Tensor
    context_mask: Tensor


class Rivals(NamedTuple):
    """The largest other objects in each region's image. An empty slot holds zeros."""

    location: Tensor  # (regions, slots, 5)
    features: Tensor  # (regions, slots, channels)
    is_peer: Tensor  # (regions, slots), true for an object of the region's own category


NO_RIVALS = Rivals(*[torch.zeros(0)] * 3)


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
    """Pairs of a region and an expression, for a model to score.

    A training batch of n examples has 3n pairs, in three blocks: (target, expression), then
    (wrong region, expression), then (target, wrong expression).

    Attributes:
        ids: a tensor (n,) of the examples' ids.
        replayed: a tensor (n,), true for the old examples that were added to the batch.
        attributes: a tensor (n, attributes), with the target's words such as "red".
        regions: the `Regions`, with a row for each distinct one.
        tokens: a tensor (expressions, words), with a row for each distinct expression.
        images: a tensor (images, cells, channels); empty unless the backbone reads whole images.
        image_of_expression: a tensor (expressions,) of rows in `images`.
        pairs: two tensors (pairs,), `region` and `expression`, with each pair's rows.
        target_place: a tensor (n,), each target's column in `by_example`; -1 at test time.
        text_vectors: a tensor (expressions, channels) from a vision-language model.
            `pairs.by_expression(text_vectors)` has a row for each pair.
        wording: the expressions as they were written.
        rivals: the largest other objects in each region's image, if the backbone reads them.
    """

    ids: Tensor
    replayed: Tensor
    attributes: Tensor
    regions: Regions
    tokens: Tensor
    images: Tensor
    image_of_expression: Tensor
    pairs: Pairs
    target_place: Tensor
    text_vectors: Tensor
    wording: tuple[str, ...] = ()
    rivals: Rivals = NO_RIVALS

    def per_pair(self) -> tuple[Regions, Tensor]:
        """Returns the `Regions` and the tokens, each with one row for each pair.

        The tokens are a tensor (pairs, words), in which 0 pads and 1 is an unknown word.
        """
        return self.pairs.spread(self.regions, self.tokens)

    def texts(self) -> list[str]:
        """Returns each pair's expression as it was written, in the order of `per_pair`."""
        return [self.wording[row] for row in self.pairs.expression.tolist()]

    def by_example(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Arranges the `scores` (pairs,) of a batch from `load(ids, all_candidates=True)` in rows.

        Returns:
            The scores (examples, candidates), padded with zeros, and a mask of that shape, which
            is true where there is a candidate.
        """
        if (self.pairs.expression.diff() < 0).any():
            raise InputError("by_example needs a batch from load(ids, all_candidates=True).")
        counts = self.pairs.expression.bincount(minlength=len(self.ids))
        mask = torch.arange(int(counts.max()), device=counts.device) < counts[:, None]
        return scores.new_zeros(mask.shape).masked_scatter(mask, scores), mask

    def positives(self) -> "Batch":
        """Returns a batch of the right pairs alone, in which row i belongs to example i."""
        return self.only_pairs(slice(len(self.ids)))

    def one_example(self, position: int) -> "Batch":
        """Returns a batch of the example at that `position`, with its own pairs."""
        row = slice(position, position + 1)
        return self.only_pairs(slice(position, None, len(self.ids)))._replace(
            ids=self.ids[row],
            replayed=self.replayed[row],
            attributes=self.attributes[row],
            target_place=self.target_place[row],
        )

    def only_pairs(self, chosen: Tensor | slice) -> "Batch":
        """Returns a batch of the `chosen` pairs, each with its own row of regions and tokens."""
        pairs = Pairs(self.pairs.region[chosen], self.pairs.expression[chosen])
        regions, tokens = pairs.spread(self.regions, self.tokens)
        rows = torch.arange(len(tokens), device=self.ids.device)
        return self._replace(
            regions=regions,
            rivals=Rivals(*(pairs.by_region(part) if len(part) else part for part in self.rivals)),
            tokens=tokens,
            image_of_expression=pairs.by_expression(self.image_of_expression),
            pairs=Pairs(rows, rows),
            text_vectors=pairs.by_expression(self.text_vectors),
            wording=self.wording and tuple(self.wording[row] for row in pairs.expression.tolist()),
        )
