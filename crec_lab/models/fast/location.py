"""The location module: where is it, in the image and among its kind? ("second from left")"""

import torch
from torch import Tensor, nn

from crec_lab.batching.batch import Pairs, Regions
from crec_lab.data.geometry import NEIGHBOURS
from crec_lab.models.backbone import ModuleScore
from crec_lab.models.fast.layers import (
    Attention,
    Match,
    NormScale,
    dot,
    linear,
    unscaled,
    weighted_sum,
)


class Location(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.box_norm, self.offset_norm = NormScale(5), NormScale(5 * NEIGHBOURS)
        self.encode = nn.Linear(5 + 5 * NEIGHBOURS, width)
        self.match = Match(width, width)

    def forward(self, regions: Regions, phrase: Tensor, pairs: Pairs) -> ModuleScore:
        box = self.box_norm(regions.location)
        offsets = self.offset_norm(regions.peer_offsets.flatten(1))
        visual, phrase = self.match(linear(self.encode, box, offsets), phrase)
        score = dot(pairs.by_region(visual), pairs.by_expression(phrase))
        return ModuleScore(score, torch.ones_like(score)[:, None])  # everything is in one slot


class AttendingLocation(nn.Module):
    """CM-Att-Erase's: the phrase chooses among six slots, the box itself and its five peers."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.box_norm, self.offset_norm = NormScale(5), NormScale(5)
        self.encode_box, self.encode_offset = nn.Linear(5, width), nn.Linear(5, width)
        self.phrase_norm = NormScale(width)
        self.box_attention, self.peer_attention = Attention(width, width), Attention(width, width)
        self.match = Match(width, width)

    def forward(self, regions: Regions, phrase: Tensor, pairs: Pairs) -> ModuleScore:
        box = linear(self.encode_box, self.box_norm(regions.location[:, None])).relu()
        peers = linear(self.encode_offset, self.offset_norm(regions.peer_offsets)).relu()
        query = self.phrase_norm(phrase)
        box_logit = self.box_attention([unscaled(box)], query, pairs)
        peer_logits = self.peer_attention([unscaled(peers)], query, pairs)
        attention = torch.cat([box_logit, peer_logits], dim=1).softmax(dim=1)
        seen = weighted_sum(attention, torch.cat([box, peers], dim=1), pairs)
        visual, phrase = self.match(seen, phrase)
        return ModuleScore(dot(visual, pairs.by_expression(phrase)), attention)
