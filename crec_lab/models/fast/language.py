"""Splits an expression into three phrases, and decides how much each module counts."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crec_lab.data.vocabulary import PAD
from crec_lab.models.fast.layers import Dropout
from crec_lab.models.fast.lstm import FastBiLSTM
from crec_lab.models.language import Reading


class Language(nn.Module):
    def __init__(self, words: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.projection = nn.Sequential(Dropout(dropout), nn.Linear(width, width), nn.ReLU())
        self.lstm = FastBiLSTM(width)
        self.module_weights = nn.Linear(2 * width, 3)
        self.word_attention = nn.Linear(2 * width, 3)  # one row for each module

    def forward(self, tokens: Tensor, image_token: Tensor | None = None) -> Reading:
        words, present = self.projection(self.embedding(tokens)), tokens != PAD
        if image_token is None:
            states, summary = self.lstm(words, present)
        else:  # the LSTM reads it first, but it gets no attention
            sequence = torch.cat([image_token[:, None], words], dim=1)
            states, summary = self.lstm(sequence, F.pad(present, (1, 0), value=True))
            states = states[:, 1:]
        logits = self.word_attention(states).masked_fill(~present[..., None], -torch.inf)
        attention = logits.transpose(1, 2).softmax(dim=-1)
        return Reading(attention @ words, self.module_weights(summary).softmax(dim=-1), attention)
