"""A bidirectional LSTM over padded sentences."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


class BiLSTM(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(width, width, batch_first=True, bidirectional=True)

    def forward(self, words: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's state (sentences, words, 2 width), and both final states joined."""
        # Importance needs gradients in evaluation mode, which cuDNN refuses, and per example,
        # which torch.func.vmap cannot get from packed sequences.
        if torch.is_grad_enabled() and not self.training:
            return self._word_by_word(words, present)
        lengths = present.sum(dim=1).cpu()
        packed = pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False)
        packed, (final, _) = self.cells(packed)
        states, _ = pad_packed_sequence(packed, batch_first=True, total_length=words.shape[1])
        return states, torch.cat(final.unbind(), dim=-1)

    def _word_by_word(self, words: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        ahead, ahead_final = _read(words, present, *self.cells.all_weights[0])
        back, back_final = _read(words.flip(1), present.flip(1), *self.cells.all_weights[1])
        return torch.cat([ahead, back.flip(1)], -1), torch.cat([ahead_final, back_final], -1)


def _read(words: Tensor, present: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
    input_weight, state_weight, input_bias, state_bias = weights
    inputs = F.linear(words, input_weight, input_bias + state_bias)
    state = memory = torch.zeros_like(words[:, 0])
    states = []
    for word, is_word in zip(inputs.unbind(1), present[..., None].unbind(1), strict=True):
        admit, keep, news, show = (word + F.linear(state, state_weight)).chunk(4, dim=-1)
        memory = torch.where(
            is_word, keep.sigmoid() * memory + admit.sigmoid() * news.tanh(), memory
        )
        state = torch.where(is_word, show.sigmoid() * memory.tanh(), state)
        states.append(state * is_word)
    return torch.stack(states, dim=1), state
