"""The location module: where is it, in the image and among its kind? ("second from left")"""

import torch
from torch import Tensor, nn

from crec_lab.batching.batch import Regions
from crec_lab.data.geometry import NEIGHBOURS
from crec_lab.models.backbone import ModuleScore
from crec_lab.models.layers import Match, NormScale


class Location(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.box_norm, self.offset_norm = NormScale(5), NormScale(5 * NEIGHBOURS)
        self.encode = nn.Linear(5 + 5 * NEIGHBOURS, width)
        self.match = Match(width, width)

    def forward(self, regions: Regions, phrase: Tensor) -> ModuleScore:
        """s = Match(W [NS(l); NS(δl)], q), where NS normalises and scales.

        l is the box, and δl the offsets to its peers: the five nearest of its own category.
        """
        box = self.box_norm(regions.location)
        offsets = self.offset_norm(regions.peer_offsets.flatten(1))
        score = self.match(self.encode(torch.cat([box, offsets], dim=1)), phrase)
        return ModuleScore(score, attention=torch.ones_like(score)[:, None])  # all is in one slot
