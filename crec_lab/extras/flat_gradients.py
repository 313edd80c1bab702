"""A model's gradient as one flat vector, for methods that read or change it."""

import torch
from torch import Tensor, nn

from crec_lab.regularizers import by_name


def flat_gradients(model: nn.Module) -> Tensor:
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in model.parameters()]
    return torch.cat([gradient.flatten() for gradient in gradients])


def set_gradients(model: nn.Module, vector: Tensor) -> None:
    gradients = by_name(model, vector)
    for name, parameter in model.named_parameters():
        parameter.grad = gradients[name] if parameter.requires_grad else None
