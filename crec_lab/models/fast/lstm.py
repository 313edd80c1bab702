"""An LSTM that can also give each example's gradient."""

import torch
import torch.nn.functional as F
from torch import Tensor

from crec_lab.models.language import BiLSTM


class FastBiLSTM(BiLSTM):
    def forward(self, words: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        # Importance needs gradients in evaluation mode, and per example, which torch.func.vmap
        # cannot get from packed sequences.
        if torch.is_grad_enabled() and not self.training:
            return self._word_by_word(words, present)
        return super().forward(words, present)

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
        gates = word + F.linear(state, state_weight)
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=-1)
        updated = forget_gate.sigmoid() * memory + input_gate.sigmoid() * candidate.tanh()
        memory = torch.where(is_word, updated, memory)
        state = torch.where(is_word, output_gate.sigmoid() * memory.tanh(), state)
        states.append(state * is_word)
    return torch.stack(states, dim=1), state
