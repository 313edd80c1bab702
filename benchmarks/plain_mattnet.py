"""MAttNet in its plain form: every (region, expression) pair goes through the whole network.

It is the baseline for speed and the oracle for correctness, so it shares no arithmetic with the
library. Its parameters have the same names, so the two can load each other's weights.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from crec_lab.batching.batch import Regions
from crec_lab.config import Settings
from crec_lab.models.backbone import Shapes


class NormScale(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((size,), 20.0))

    def forward(self, x: Tensor) -> Tensor:
        return self.scale * F.normalize(x, dim=-1)


class Match(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.visual, self.phrase = (
            nn.Sequential(
                nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.1),
                nn.Linear(width, width), nn.BatchNorm1d(width),
            )
            for inputs in (size, width)
        )  # fmt: skip

    def forward(self, visual: Tensor, phrase: Tensor) -> Tensor:
        return F.cosine_similarity(self.visual(visual), self.phrase(phrase))


class Language(nn.Module):
    def __init__(self, words: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.projection = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, width), nn.ReLU())
        self.lstm = nn.ModuleDict({"cells": nn.LSTM(width, width, bidirectional=True)})
        self.module_weights, self.word_attention = nn.Linear(2 * width, 3), nn.Linear(2 * width, 3)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        lengths = (tokens != 0).sum(dim=1).cpu()
        tokens = tokens[:, : lengths.max()]
        words = self.projection(self.embedding(tokens))
        states, (final, _) = self.lstm["cells"](pack_padded_sequence(words, lengths, True, False))
        logits = self.word_attention(pad_packed_sequence(states, batch_first=True)[0])
        attention = logits.masked_fill(tokens[..., None] == 0, -torch.inf).softmax(dim=1)
        weights = self.module_weights(torch.cat([final[0], final[1]], dim=1)).softmax(dim=1)
        return torch.einsum("ntm,ntd->mnd", attention, words), weights


class Subject(nn.Module):
    def __init__(self, shapes: Shapes, width: int) -> None:
        super().__init__()
        low, high = shapes.low_channels, shapes.high_channels
        self.low_norm, self.high_norm = NormScale(low), NormScale(high)
        self.fuse, self.fuse_norm = nn.Linear(low + high, width), nn.BatchNorm1d(width)
        self.classify = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(width, len(shapes.attribute_weights))
        )
        self.attribute_norm, self.phrase_norm = NormScale(width), NormScale(width)
        hidden, logit = nn.Linear(high + 2 * width, width), nn.Linear(width, 1)
        self.attention = nn.ModuleDict({"hidden": hidden, "logit": logit})
        self.match = Match(high + width, width)

    def forward(self, regions: Regions, phrase: Tensor) -> tuple[Tensor, Tensor]:
        pairs, cells, _ = regions.high.shape
        high = self.high_norm(regions.high)
        fused = self.fuse(torch.cat([self.low_norm(regions.low), high], dim=2))
        attributes = self.fuse_norm(fused.flatten(0, 1)).relu().view(pairs, cells, -1)
        visual = torch.cat([high, self.attribute_norm(attributes)], dim=2)
        query = self.phrase_norm(phrase)[:, None].expand(-1, cells, -1)
        hidden = self.attention["hidden"](torch.cat([visual, query], dim=2)).tanh()
        attention = self.attention["logit"](hidden).softmax(dim=1)
        seen = (attention.transpose(1, 2) @ visual)[:, 0]
        return self.match(seen, phrase), self.classify(attributes.mean(dim=1))


class Location(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.box_norm, self.offset_norm = NormScale(5), NormScale(25)
        self.encode, self.match = nn.Linear(30, width), Match(width, width)

    def forward(self, regions: Regions, phrase: Tensor) -> Tensor:
        parts = [self.box_norm(regions.location), self.offset_norm(regions.peer_offsets.flatten(1))]
        return self.match(self.encode(torch.cat(parts, dim=1)), phrase)


class Relation(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.feature_norm, self.offset_norm = NormScale(channels), NormScale(5)
        self.encode, self.match = nn.Linear(channels + 5, width), Match(width, width)

    def forward(self, regions: Regions, phrase: Tensor) -> Tensor:
        parts = [
            self.feature_norm(regions.context_features),
            self.offset_norm(regions.context_offsets),
        ]
        neighbours = self.encode(torch.cat(parts, dim=2)).flatten(0, 1)
        scores = self.match(neighbours, phrase.repeat_interleave(5, dim=0)).view(-1, 5)
        return (scores * regions.context_mask).max(dim=1).values


class PlainMAttNet(nn.Module):
    attribute_weights: Tensor

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__()
        self.margin = settings.margin
        self.register_buffer("attribute_weights", torch.tensor(shapes.attribute_weights))
        self.language = Language(shapes.words, settings.width, settings.word_dropout)
        self.subject = Subject(shapes, settings.width)
        self.location = Location(settings.width)
        self.relation = Relation(shapes.high_channels, settings.width)

    def forward(self, regions: Regions, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Row i of the regions and of the tokens is pair i."""
        phrases, weights = self.language(tokens)
        subject, logits = self.subject(regions, phrases[0])
        scores = [subject, self.location(regions, phrases[1]), self.relation(regions, phrases[2])]
        return (weights * torch.stack(scores, dim=1)).sum(dim=1), logits

    def loss(self, regions: Regions, tokens: Tensor, attributes: Tensor) -> Tensor:
        scores, logits = self(regions, tokens)
        right, *wrong = scores.view(3, -1)
        loss = torch.stack([(self.margin + other - right).relu() for other in wrong]).sum(0).mean()
        if not (labelled := attributes.any(dim=1)).any():
            return loss
        logits = logits[: len(attributes)][labelled]
        return loss + F.binary_cross_entropy_with_logits(
            logits, attributes[labelled], self.attribute_weights
        )
