"""Many examples' gradients in one pass."""

from collections.abc import Iterator
from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from crec_lab.batching.batch import Batch, Pairs, Regions, Rivals
from crec_lab.data.vocabulary import PAD
from crec_lab.models.backbone import Signal
from crec_lab.models.mattnet import MAttNet

GRADIENT_VALUES_AT_ONCE = 8_000_000


def vectorised_gradients(
    model: MAttNet, batch: Batch, signal: Signal
) -> Iterator[dict[str, Tensor]]:
    parameters = {name: parameter.detach() for name, parameter in model.named_parameters()}
    at_once = max(1, GRADIENT_VALUES_AT_ONCE // sum(p.numel() for p in parameters.values()))
    copy = deepcopy(model)
    copy.language.add_module("lstm", UnrolledBiLSTM(copy.language.lstm.cells))

    def of_one(parameters: dict[str, Tensor], example: Batch) -> Tensor:
        return signal(functional_call(copy, parameters, (example,)), example).sum()

    # Short expressions go together, which spares the LSTM most of their padding.
    lengths = batch.pairs.by_expression(batch.tokens)[: len(batch.ids)].count_nonzero(dim=1)
    for examples in lengths.argsort(stable=True).split(at_once):
        yield vmap(grad(of_one), in_dims=(None, 0))(parameters, _stacked(batch, examples))


def _stacked(batch: Batch, examples: Tensor) -> Batch:
    """Batches of one example each, along a new first axis."""
    every_pair = torch.arange(len(batch.pairs.region), device=batch.ids.device)
    own_pairs = every_pair.view(-1, len(batch.ids)).T[examples]
    flat, shape = batch.only_pairs(own_pairs.flatten()), own_pairs.shape
    rows = every_pair[: shape[1]].expand(shape)
    return Batch(
        ids=batch.ids[examples, None],
        replayed=batch.replayed[examples, None],
        attributes=batch.attributes[examples, None],
        regions=Regions(*(part.unflatten(0, shape) for part in flat.regions)),
        tokens=flat.tokens[:, (flat.tokens != PAD).any(dim=0)].unflatten(0, shape),
        images=batch.images[flat.image_of_expression].unflatten(0, shape),
        image_of_expression=rows,
        pairs=Pairs(rows, rows),
        target_place=batch.target_place[examples, None],
        text_vectors=flat.text_vectors.unflatten(0, shape),
        rivals=Rivals(*[rows[:, :0]] * 3),  # MAttNet reads none
    )


class UnrolledBiLSTM(nn.Module):
    """BiLSTM word by word, since vmap cannot take packed sequences."""

    def __init__(self, cells: nn.LSTM) -> None:
        super().__init__()
        self.cells = cells

    def forward(self, words: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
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
