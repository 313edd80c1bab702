"""The parts in which CM-Att-Erase differs from MAttNet: an image token, and more attention."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crec_lab.batching.batch import Pairs, Regions
from crec_lab.data.vocabulary import PAD
from crec_lab.models.backbone import ModuleScore
from crec_lab.models.fast.fast_layers import Scaled, attention_logits, match_attended, weighted_sum
from crec_lab.models.language import Language, Reading
from crec_lab.models.layers import Attention, Match, NormScale
from crec_lab.models.relation import Relation


class SeeingLanguage(Language):
    """The LSTM reads a token of the image before the first word, but that gets no attention."""

    def forward(self, tokens: Tensor, image_token: Tensor) -> Reading:  # type: ignore[override]
        words, present = self.projection(self.embedding(tokens)), tokens != PAD
        sequence = torch.cat([image_token[:, None], words], dim=1)
        states, summary = self.lstm(sequence, F.pad(present, (1, 0), value=True))
        logits = self.word_attention(states[:, 1:]).masked_fill(~present[..., None], -torch.inf)
        attention = logits.softmax(dim=1).transpose(1, 2)
        return Reading(attention @ words, self.module_weights(summary).softmax(dim=1), attention)


class SlotLogits(Attention):
    """Attention before its softmax, so that several kinds of slot can share one."""

    def forward(self, slots: Tensor, phrase: Tensor, pairs: Pairs) -> Tensor:  # type: ignore[override]
        return attention_logits(self, [Scaled(slots)], phrase, pairs)


class AttendingLocation(nn.Module):
    """The phrase chooses among six slots: the box itself and its five peers."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.box_norm, self.offset_norm = NormScale(5), NormScale(5)
        self.encode_box, self.encode_offset = nn.Linear(5, width), nn.Linear(5, width)
        self.phrase_norm = NormScale(width)
        self.box_attention, self.peer_attention = SlotLogits(width, width), SlotLogits(width, width)
        self.match = Match(width, width)

    def forward(self, regions: Regions, phrase: Tensor, pairs: Pairs) -> ModuleScore:
        box = self.encode_box(self.box_norm(regions.location[:, None])).relu()
        peers = self.encode_offset(self.offset_norm(regions.peer_offsets)).relu()
        query = self.phrase_norm(phrase)
        logits = self.box_attention(box, query, pairs), self.peer_attention(peers, query, pairs)
        attention = torch.cat(logits, dim=1).softmax(dim=1)
        seen = weighted_sum(attention, torch.cat([box, peers], dim=1), pairs)
        return ModuleScore(match_attended(self.match, seen, phrase, pairs), attention)


class AttendingRelation(Relation):
    """The phrase attends to the neighbours, instead of taking the best one."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels, width)
        self.phrase_norm = NormScale(width)
        self.attention = SlotLogits(width, width)

    def forward(self, regions: Regions, phrase: Tensor, pairs: Pairs) -> ModuleScore:  # type: ignore[override]
        neighbours = self.neighbours(regions)
        attention = self.attention(neighbours, self.phrase_norm(phrase), pairs).softmax(dim=1)
        seen = weighted_sum(attention, neighbours, pairs)
        return ModuleScore(match_attended(self.match, seen, phrase, pairs), attention)
