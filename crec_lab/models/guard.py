"""Names the cause where a change to a model would end in one of torch's errors, or go unsaved."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from crec_lab.errors import InputError


@contextmanager
def guarding(model: nn.Module) -> Iterator[None]:
    before = _layout(model)
    try:
        yield
    except InputError:
        raise
    except (RuntimeError, ValueError) as error:
        _require_layout(model, before)
        if other := {parameter.dtype for parameter in model.parameters()} - {torch.float32}:
            raise InputError(
                f"The model has weights in {other.pop()}, but its batches are in float32. Leave "
                'the weights as they are; for half precision, set precision="bfloat16".'
            ) from error
        raise
    _require_layout(model, before)


def require_trainable(model: nn.Module) -> None:
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError(
            "The model has no parameters to train, or all are frozen. Give it one that can learn, "
            'or measure it as it is with the method "frozen".'
        )


def require_finite(subject: str, values: Tensor) -> None:
    if not values.isfinite().all():
        raise InputError(
            f"{subject} not finite. Lower the learning rate or the penalty's strength, or check "
            "your own method, backbone or features."
        )


def _layout(model: nn.Module) -> set[tuple[str, tuple[int, ...]]]:
    shapes = {(name, tuple(parameter.shape)) for name, parameter in model.named_parameters()}
    return shapes | {(name, ()) for name, _ in model.named_modules()}


def _require_layout(model: nn.Module, before: set[tuple[str, tuple[int, ...]]]) -> None:
    if changed := before ^ _layout(model):
        raise InputError(
            f"The layer {min(changed)[0]} was added, removed or resized during training, so saved "
            "weights and importances no longer fit. Add every task's layers in extend_model."
        )
