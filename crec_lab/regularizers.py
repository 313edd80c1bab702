"""Implicit memory: how much each parameter matters, and the price of moving it.

Parameters, importances and anchors are flat vectors in the order of `model.parameters()`.
"""

from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor, nn

from crec_lab.batching.batch import Batch
from crec_lab.errors import InputError, require_choice
from crec_lab.models.backbone import MODULES, Backbone, Signal
from crec_lab.models.modes import measuring
from crec_lab.models.wrappers import backbone_in

__all__ = [
    "flat_parameters",
    "penalty",
    "mas_importance",
    "fisher_information",
    "module_shares",
    "weigh_by_module",
]


def flat_parameters(model: nn.Module) -> Tensor:
    """Returns θ: all parameters of the `model` as one tensor (parameters,).

    Gradients reach the model through it. Detach it to keep it as an anchor.
    """
    return torch.cat([parameter.flatten() for parameter in model.parameters()])


def by_name(model: nn.Module, vector: Tensor) -> dict[str, Tensor]:
    """Cuts a flat vector into views, one for each parameter."""
    parameters = dict(model.named_parameters())
    pieces = vector.split([parameter.numel() for parameter in parameters.values()])
    return {
        name: piece.view_as(parameters[name])
        for name, piece in zip(parameters, pieces, strict=True)
    }


def penalty(parameters: Tensor, anchor: Tensor, importance: Tensor) -> Tensor:
    """The cost of moving the parameters: ½ Σ_i Ω_i (θ_i − θ*_i)² (Eqs. 3 and 6, without λ).

    Args:
        parameters: θ, a tensor (parameters,).
        anchor: θ*, their values after the last task.
        importance: Ω, a tensor (parameters,).

    Returns:
        A tensor with one number.
    """
    return 0.5 * (importance * (parameters - anchor).square()).sum()


def mas_importance(model: Backbone, batches: Iterable[Batch]) -> Tensor:
    """MAS's importance: the mean over examples of |∂S/∂θ_i|, for the right pair (Eqs. 1 and 2).

    Args:
        model: a backbone. It is measured in evaluation mode, and left as it was.
        batches: such as `loader.batches(ids)`.

    Returns:
        Ω, a tensor (parameters,).
    """
    positives = (batch.positives() for batch in batches)
    return mean_over_examples(model, positives, lambda output, _: output.score, torch.abs)


def fisher_information(model: Backbone, batches: Iterable[Batch]) -> Tensor:
    """EWC's importance, the diagonal of the empirical Fisher: the mean of (∂L/∂θ_i)² over examples.

    Args:
        model: a backbone. It is measured in evaluation mode, and left as it was.
        batches: such as `loader.batches(ids)`.

    Returns:
        Ω, a tensor (parameters,).
    """
    return mean_over_examples(model, batches, backbone_in(model).loss_of, torch.square)


def module_shares(model: Backbone, importance: Tensor) -> dict[str, Tensor]:
    """W_m: each module's mean importance, divided by the sum of the three means (Eqs. 4 and 5).

    Args:
        model: the backbone, which says which parameters belong to which module.
        importance: Ω, a tensor (parameters,).

    Returns:
        A share for each of "subject", "location" and "relation". They sum to 1.
    """
    model = backbone_in(model)
    pieces, groups = by_name(model, importance), model.parameter_groups()
    modules = [module for module in MODULES if groups[module]]  # another backbone may have none
    means = [torch.cat([pieces[name].flatten() for name in groups[m]]).mean() for m in modules]
    shares = nn.functional.normalize(importance.new_tensor(means), p=1, dim=0)
    return dict(zip(modules, shares, strict=True))


def weigh_by_module(
    model: Backbone, importance: Tensor, weights: Mapping[str, float] | None = None
) -> Tensor:
    """Multiplies each parameter's importance by its module's share: W_m · Ω_i (Eq. 6).

    Args:
        model: the backbone. Its shared parameters have the weight 1.
        importance: Ω, a tensor (parameters,).
        weights: your own weights for the modules that it names, or for "shared".

    Returns:
        A tensor (parameters,).
    """
    model, weighted = backbone_in(model), importance.clone()
    pieces, groups = by_name(model, weighted), model.parameter_groups()
    shares: dict[str, Tensor | float] = {**module_shares(model, importance), **(weights or {})}
    for module, share in shares.items():
        require_choice("module", module, groups)
        for name in groups[module]:
            pieces[name] *= share
    return weighted


def mean_over_examples(
    model: Backbone, batches: Iterable[Batch], signal: Signal, size: Callable[[Tensor], Tensor]
) -> Tensor:
    """The mean of size(∂signal/∂θ).

    The size is taken example by example: in a batch's gradient, +1 and −1 would cancel.
    """
    model = backbone_in(model)
    with measuring(model, with_gradients=True):
        total, count = torch.zeros_like(flat_parameters(model)), 0
        totals = by_name(model, total)
        for batch in batches:
            count += len(batch.ids)
            for gradients in model.example_gradients(batch, signal):
                for name, gradient in gradients.items():
                    totals[name] += size(gradient.detach()).sum(dim=0)
        if not count:
            raise InputError("There are no batches. Pass loader.batches(ids), with an id or more.")
        return total / count
