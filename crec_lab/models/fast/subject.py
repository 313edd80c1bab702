"""The subject module: what does the region look like? ("red dog")"""

import torch
from torch import Tensor, nn

from crec_lab.batching.batch import Pairs, Regions
from crec_lab.models.backbone import ModuleScore, Shapes
from crec_lab.models.fast.layers import (
    Attention,
    Dropout,
    Match,
    NormScale,
    RowNorm,
    dot,
    linear,
    weighted_sum,
)


class Subject(nn.Module):
    def __init__(self, shapes: Shapes, width: int) -> None:
        super().__init__()
        low, high = shapes.low_channels, shapes.high_channels
        self.low_norm, self.high_norm = NormScale(low), NormScale(high)
        self.fuse = nn.Linear(low + high, width)
        self.fuse_norm = RowNorm(width)
        self.classify = nn.Sequential(Dropout(0.2), nn.Linear(width, len(shapes.attribute_weights)))
        self.attribute_norm, self.phrase_norm = NormScale(width), NormScale(width)
        self.attention = Attention(high + width, width)
        self.match = Match(high + width, width)

    def forward(self, regions: Regions, phrase: Tensor, pairs: Pairs) -> tuple[ModuleScore, Tensor]:
        """The score of each pair, and each region's attribute logits."""
        # Once per region: the attribute branch, and each cell's V = [NS(F); NS(A)].
        low, high = self.low_norm(regions.low), self.high_norm(regions.high)
        attributes = self.fuse_norm(linear(self.fuse, low, high)).relu()
        cells = [high, self.attribute_norm(attributes)]

        # Once per pair: look at the cells that the phrase is about.
        attention = self.attention(cells, self.phrase_norm(phrase), pairs).softmax(dim=-1)
        seen = [weighted_sum(attention, part.unit, pairs) * part.scale for part in cells]
        visual, phrase = self.match(torch.cat(seen, dim=-1), phrase)
        scored = ModuleScore(dot(visual, pairs.by_expression(phrase)), attention)
        return scored, self.classify(attributes.mean(dim=1))
