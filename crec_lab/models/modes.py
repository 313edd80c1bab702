"""Switches a model's mode for a while."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from crec_lab.config import Settings
from crec_lab.models.backbone import Backbone
from crec_lab.models.guard import guarding
from crec_lab.seeds import default_modes


def in_precision(settings: Settings) -> torch.autocast:
    halved = settings.precision == "bfloat16"
    # Cached casts made during a pass without gradients would cut those weights off.
    return torch.autocast(settings.device, torch.bfloat16, halved, cache_enabled=False)


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """No dropout and frozen BatchNorm; afterwards every layer has its own mode back."""
    modes = {layer: layer.training for layer in model.modules()}
    model.eval()
    cudnn = torch.backends.cudnn.enabled  # it refuses an LSTM's gradients in evaluation mode
    torch.backends.cudnn.enabled = cudnn and not torch.is_grad_enabled()
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = cudnn
        for layer, training in modes.items():
            layer.training = training


@contextmanager
def measuring(model: Backbone, with_gradients: bool = False) -> Iterator[None]:
    """Evaluation mode in full precision, so that the caller's modes cannot change a result."""
    with (
        default_modes(model.attribute_weights.device.type),
        torch.set_grad_enabled(with_gradients),
        evaluating(model),
        guarding(model),
    ):
        yield
