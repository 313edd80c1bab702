"""Joins the hand-written passes to torch."""

import re
from collections.abc import Sequence
from copy import deepcopy
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.models.backbone import MODULES, ModuleScore, Output, Signal
from crec_lab.models.fast.by_hand.guard import Ready
from crec_lab.models.fast.by_hand.mattnet import mattnet
from crec_lab.models.fast.by_hand.tape import Array, Backward, Tape

# The outputs whose gradients are written out, as patterns of the parameters that each depends on.
REACHES = (
    r"(?!subject\.classify)",
    r"language\.(?!word_attention)",
    r"subject\.(low_norm|high_norm|fuse|classify)",
    *(rf"language\.(?!module_weights)|{module}\.(?!classify)" for module in MODULES),
)
BY_HAND, LOGITS = len(REACHES), 2


def forward(model: Any, batch: Batch, ready: Ready) -> Output:
    tape = Tape(ready.weights, ready.normalises, ready.drops, is_final=not torch.is_grad_enabled())
    if tape.is_final:
        return _as_output(_run(tape, batch)[0])
    return _as_output(_Node.apply(model, batch, tape, *ready.parameters))


def example_gradients(batch: Batch, signal: Signal, ready: Ready) -> dict[str, Tensor] | None:
    """No two examples may share a row, so that one backward pass keeps their gradients apart."""
    tape = Tape(ready.weights, False, False, examples := len(batch.ids))
    outputs, backward = _run(tape, batch)
    with torch.enable_grad():
        total = signal(_as_output([output.requires_grad_() for output in outputs]), batch).sum()
    given = list(torch.autograd.grad(total, outputs, allow_unused=True))
    if any(gradient is not None for gradient in given[BY_HAND:]):
        return None
    if given[LOGITS] is not None:  # the attribute loss is scaled by the batch; a lone example's not
        given[LOGITS] = given[LOGITS] * batch.attributes.amax(dim=1).mean()
    gradients = _run_back(tape, backward, outputs, given, (examples,))
    return dict(zip(ready.weights.parameters, gradients, strict=True))


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, model: Any, batch: Batch, tape: Tape, *parameters: Tensor) -> Any:
        outputs, ctx.backward_by_hand = _run(tape, batch)
        ctx.model, ctx.batch, ctx.tape = model, batch, tape
        ctx.outputs = [output.detach() for output in outputs[:BY_HAND]]
        ctx.save_for_backward(*parameters)
        ctx.mark_non_differentiable(outputs[-1])
        ctx.set_materialize_grads(False)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        parameters = ctx.saved_tensors  # raises if they have changed since
        if torch.is_grad_enabled() or any(gradient is not None for gradient in given[BY_HAND:]):
            return None, None, None, *_again_by_autograd(ctx, parameters, given)
        gradients = _run_back(ctx.tape, ctx.backward_by_hand, ctx.outputs, given, ())
        reached = _reached(ctx.tape.weights.parameters, tuple(dy is not None for dy in given))
        return (
            None,
            None,
            None,
            *(g if r else None for g, r in zip(gradients, reached, strict=True)),
        )


@cache
def _reached(names: tuple[str, ...], is_given: tuple[bool, ...]) -> list[bool]:
    """The others get no gradient, as under autograd: Adam would move them on a zero."""
    patterns = list(compress(REACHES, is_given))
    return [any(re.match(pattern, name) for pattern in patterns) for name in names]


def _run(tape: Tape, batch: Batch) -> tuple[list[Tensor], Backward]:
    with np.errstate(all="ignore"):  # the journal reports what is not finite
        outputs, backward = mattnet(tape, batch)
    return [torch.from_numpy(output) for output in outputs], backward


def _run_back(
    tape: Tape,
    backward: Backward,
    outputs: list[Tensor],
    given: Sequence[Any],
    axis: tuple[int, ...],
) -> list[Tensor]:
    pairs = zip(outputs[:BY_HAND], given, strict=False)
    with np.errstate(all="ignore"):
        backward(*((torch.zeros_like(y) if dy is None else dy).numpy() for y, dy in pairs))
    found, arrays = tape.gradients, tape.weights.arrays
    return [
        torch.from_numpy(
            found.pop(name)
            if name in found
            else np.zeros(axis + arrays[name].shape, arrays[name].dtype)
        )
        for name in tape.weights.parameters
    ]


def _as_output(outputs: Sequence[Tensor]) -> Output:
    score, weights, logits, *scores, on_words, on_cells, on_neighbours = outputs
    attention = on_cells, score.new_ones(len(score), 1), on_neighbours
    modules = tuple(map(ModuleScore, scores, attention))
    return Output(score, modules, weights, on_words, logits)


def twin(model: Any, tape: Tape, stand_ins: dict[int, Tensor]) -> Any:
    """A copy in the modes of that pass, whose dropout repeats its masks."""
    copy = deepcopy(model, stand_ins).train(tape.normalises)
    for name in tape.weights.drop_rates:
        copy.get_submodule(name).forward = partial(_masked, tape.masks.get(name))
    return copy


def _masked(mask: Array | None, x: Tensor) -> Tensor:
    if mask is None:
        return x
    return x * torch.from_numpy(mask).view(len(mask), -1, len(x)).permute(2, 1, 0).reshape(x.shape)


def _again_by_autograd(
    ctx: Any, parameters: Sequence[Tensor], given: Sequence[Tensor | None]
) -> list[Tensor | None]:
    """For a gradient of a gradient, or a loss on the attention: replays the forward pass."""
    keep_graph, own = torch.is_grad_enabled(), dict(ctx.model.named_parameters())
    with torch.enable_grad():
        inputs = [tensor.view_as(tensor) for tensor in parameters]
        names = ctx.tape.weights.parameters
        stand_ins = {id(own[name]): tensor for name, tensor in zip(names, inputs, strict=True)}
        y = twin(ctx.model, ctx.tape, stand_ins).by_autograd(ctx.batch)
    outputs = [y.score, y.module_weights, y.attribute_logits, *(m.score for m in y.modules)]
    outputs += [y.word_attention, y.modules[0].attention]
    used = [
        (y, dy) for y, dy in zip(outputs, given, strict=False) if dy is not None and y.requires_grad
    ]
    wanted = [tensor for tensor in inputs if tensor.requires_grad]
    ys, dys = [y for y, _ in used], [dy for _, dy in used]
    found = iter(torch.autograd.grad(ys, wanted, dys, create_graph=keep_graph, allow_unused=True))
    return [next(found) if tensor.requires_grad else None for tensor in inputs]
