"""The subject module: what does the region look like? ("red dog")"""

import torch
from torch import Tensor, nn

from crec_lab.batching.batch import Regions
from crec_lab.models.backbone import ModuleScore, Shapes
from crec_lab.models.layers import Attention, BatchNorm, Match, NormScale


class Subject(nn.Module):
    def __init__(self, shapes: Shapes, width: int) -> None:
        super().__init__()
        low, high = shapes.low_channels, shapes.high_channels
        self.low_norm, self.high_norm = NormScale(low), NormScale(high)
        self.fuse, self.fuse_norm = nn.Linear(low + high, width), BatchNorm(width)
        attributes = len(shapes.attribute_weights)
        self.classify = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, attributes))
        self.attribute_norm, self.phrase_norm = NormScale(width), NormScale(width)
        self.attention = Attention(high + width, width)
        self.match = Match(high + width, width)

    def forward(self, regions: Regions, phrase: Tensor) -> tuple[ModuleScore, Tensor]:
        """The module's score, and the logits of attributes such as "red"."""
        # In each cell of the region, A = ReLU(W [NS(P); NS(F)]) from the low and the high map.
        low, high = self.low_norm(regions.low), self.high_norm(regions.high)
        fused = self.fuse(torch.cat([low, high], dim=-1))
        attributes = self.fuse_norm(fused.flatten(0, 1)).view_as(fused).relu()

        cells = torch.cat([high, self.attribute_norm(attributes)], dim=-1)  # V = [NS(F); NS(A)]
        attention = self.attention(cells, self.phrase_norm(phrase))
        seen = (attention[:, None] @ cells)[:, 0]  # v = Σ_i a_i V_i
        score = self.match(seen, phrase)
        return ModuleScore(score, attention), self.classify(attributes.mean(dim=1))
