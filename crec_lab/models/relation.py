"""The relation module: what is it near? ("cat on the chair")"""

import torch
from torch import Tensor, nn

from crec_lab.batching.batch import Regions
from crec_lab.data.geometry import NEIGHBOURS
from crec_lab.models.backbone import ModuleScore
from crec_lab.models.layers import Match, NormScale


class Relation(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.feature_norm, self.offset_norm = NormScale(channels), NormScale(5)
        self.encode = nn.Linear(channels + 5, width)
        self.match = Match(width, width)

    def neighbours(self, regions: Regions) -> Tensor:
        """n_j = W [NS(v_j); NS(δ_j)]: what each neighbour looks like, and where it lies."""
        features = self.feature_norm(regions.context_features)
        offsets = self.offset_norm(regions.context_offsets)
        return self.encode(torch.cat([features, offsets], dim=-1))

    def forward(self, regions: Regions, phrase: Tensor) -> ModuleScore:
        """s = max_j Match(n_j, q): the neighbour that fits best decides."""
        neighbours = self.neighbours(regions).flatten(0, 1)
        scores = self.match(neighbours, phrase.repeat_interleave(NEIGHBOURS, dim=0))
        scores = scores.view(-1, NEIGHBOURS) * regions.context_mask  # an empty slot scores 0
        best = scores.amax(dim=1)
        return ModuleScore(best, attention=(scores == best[:, None]).float())
