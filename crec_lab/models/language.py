"""Splits an expression into three phrases, and decides how much each module counts."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from crec_lab.data.vocabulary import PAD


class Reading(NamedTuple):
    phrases: Tensor  # (expressions, 3, width): q for subject, location and relation
    module_weights: Tensor  # (expressions, 3): w
    word_attention: Tensor  # (expressions, 3, words): α


class Language(nn.Module):
    def __init__(self, words: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.projection = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, width), nn.ReLU())
        self.lstm = BiLSTM(width)
        self.module_weights = nn.Linear(2 * width, 3)
        self.word_attention = nn.Linear(2 * width, 3)  # a vector f_m for each module

    def forward(self, tokens: Tensor) -> Reading:
        words, present = self.projection(self.embedding(tokens)), tokens != PAD  # e_t
        states, summary = self.lstm(words, present)  # h_t, and the two final states

        logits = self.word_attention(states).masked_fill(~present[..., None], -torch.inf)
        attention = logits.softmax(dim=1).transpose(1, 2)  # α_mt = softmax_t(f_m · h_t)
        phrases = attention @ words  # q_m = Σ_t α_mt e_t
        weights = self.module_weights(summary).softmax(dim=1)  # w, which sums to 1
        return Reading(phrases, weights, attention)


class BiLSTM(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(width, width, batch_first=True, bidirectional=True)

    def forward(self, words: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's state (sentences, words, 2 width), and both final states joined."""
        lengths = present.sum(dim=1).cpu()  # packing keeps the padding out of the states
        packed = pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False)
        packed, (final, _) = self.cells(packed)
        states, _ = pad_packed_sequence(packed, batch_first=True, total_length=words.shape[1])
        return states, torch.cat(final.unbind(), dim=-1)
