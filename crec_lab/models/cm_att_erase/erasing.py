"""Attention-guided erasing: hide what the model looks at most, so that it finds other clues."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from crec_lab.batching.batch import Batch, Pairs, Regions
from crec_lab.data.vocabulary import PAD, UNKNOWN
from crec_lab.models.backbone import Output

WINDOW_SHARE = 2 / 7  # of a region's side: 2×2 cells of the paper's 7×7
SHORTEST_ERASABLE = 3  # words


def with_erased_pairs(batch: Batch, positives: Batch, attended: Output) -> Batch:
    """Adds four blocks of pairs: (o, r*), (o′, r*), (o*, r) and (o*, r′). A star marks erasing."""
    target, wrong_region, _ = batch.pairs.region.chunk(3)
    expression, _, wrong_expression = batch.pairs.expression.chunk(3)
    own = positives.pairs.region
    erased_region, erased_expression = own + len(batch.regions.low), own + len(batch.tokens)
    regions = erase_from_regions(positives.regions, attended)
    return batch._replace(
        regions=Regions(*map(torch.cat, zip(batch.regions, regions, strict=True))),
        tokens=torch.cat([batch.tokens, erase_word(positives.tokens, attended)]),
        wording=batch.wording + positives.wording,  # only the tokens lose a word
        text_vectors=torch.cat([batch.text_vectors, positives.text_vectors]),
        image_of_expression=torch.cat([batch.image_of_expression, positives.image_of_expression]),
        pairs=Pairs(
            torch.cat([batch.pairs.region, target, wrong_region, erased_region, erased_region]),
            torch.cat(
                [
                    batch.pairs.expression,
                    erased_expression,
                    erased_expression,
                    expression,
                    wrong_expression,
                ]
            ),
        ),
    )


def erase_word(tokens: Tensor, attended: Output) -> Tensor:
    """One word becomes unknown, drawn in proportion to Σ_m w_m α_m."""
    assert attended.module_weights is not None and attended.word_attention is not None
    attention = (attended.module_weights[..., None] * attended.word_attention).sum(dim=1)
    long_enough = (tokens != PAD).sum(dim=1, keepdim=True) >= SHORTEST_ERASABLE
    return tokens.masked_fill(_draw(attention) & long_enough, UNKNOWN)


def erase_from_regions(regions: Regions, attended: Output) -> Regions:
    """Draws one module by its weight, and zeroes a window or slot drawn from its attention."""
    assert attended.module_weights is not None
    in_subject, in_location, in_relation = _draw(attended.module_weights).split(1, dim=1)
    subject, location, relation = (module.attention for module in attended.modules)
    cells = (_draw_window(subject) & in_subject)[..., None]
    box_and_peers = (_draw(location) & in_location)[..., None]
    neighbours = (_draw(relation) & in_relation)[..., None]
    return regions._replace(
        low=regions.low.masked_fill(cells, 0),
        high=regions.high.masked_fill(cells, 0),
        location=regions.location.masked_fill(box_and_peers[:, 0], 0),
        peer_offsets=regions.peer_offsets.masked_fill(box_and_peers[:, 1:], 0),
        context_offsets=regions.context_offsets.masked_fill(neighbours, 0),
        context_features=regions.context_features.masked_fill(neighbours, 0),
    )


def _draw(weights: Tensor) -> Tensor:
    """A mask with one true entry in each row."""
    return F.one_hot(torch.multinomial(weights.float(), 1)[:, 0], weights.shape[1]).bool()


def _draw_window(attention: Tensor) -> Tensor:
    side = math.isqrt(attention.shape[1])
    size = max(1, round(side * WINDOW_SHARE))
    windows = F.avg_pool2d(attention.float().view(-1, 1, side, side), size, stride=1)
    corner = _draw(windows.flatten(1)).view_as(windows).float()
    return F.max_pool2d(F.pad(corner, [size - 1] * 4), size, stride=1).flatten(1).bool()
