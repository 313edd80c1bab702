"""A batch holds each distinct region and expression once, and the pairs of them to score.

Most of a model's work depends on the region alone or the expression alone, so sharing rows
between pairs is where the speed comes from.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from crec_lab.data.vocabulary import PAD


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


class Batch(NamedTuple):
    """A training batch of n examples has 3n pairs, in three blocks.

    First (target, expression), then (wrong region, expression), then (target, wrong expression).
    """

    ids: Tensor  # (examples,)
    attributes: Tensor  # (examples, attributes)
    regions: Regions
    tokens: Tensor  # (expressions, words)
    images: Tensor  # (images, cells, channels); empty unless the backbone reads whole images
    image_of_expression: Tensor  # (expressions,)
    pairs: Pairs

    def positives(self) -> "Batch":
        """Only the first block: row i of the regions and of the tokens is example i's own."""
        return self._unshared(torch.arange(len(self.ids), device=self.ids.device))

    def per_example(self, examples: Tensor) -> "Batch":
        """Batches of one example each, stacked along a new first axis for torch.func.vmap."""
        every_pair = torch.arange(len(self.pairs.region), device=self.ids.device)
        own_pairs = every_pair.view(-1, len(self.ids)).T[examples]
        flat, shape = self._unshared(own_pairs.flatten()), own_pairs.shape
        rows = every_pair[: shape[1]].expand(shape)
        return Batch(
            ids=self.ids[examples, None],
            attributes=self.attributes[examples, None],
            regions=Regions(*(part.unflatten(0, shape) for part in flat.regions)),
            tokens=flat.tokens[:, (flat.tokens != PAD).any(dim=0)].unflatten(0, shape),
            images=self.images[flat.image_of_expression].unflatten(0, shape),
            image_of_expression=rows,
            pairs=Pairs(rows, rows),
        )

    def _unshared(self, chosen_pairs: Tensor) -> "Batch":
        pairs = Pairs(self.pairs.region[chosen_pairs], self.pairs.expression[chosen_pairs])
        rows = torch.arange(len(chosen_pairs), device=self.ids.device)
        return self._replace(
            regions=Regions(*map(pairs.by_region, self.regions)),
            tokens=pairs.by_expression(self.tokens),
            image_of_expression=pairs.by_expression(self.image_of_expression),
            pairs=Pairs(rows, rows),
        )
