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
    """θ, through which gradients reach the model. Detach it to keep it as an anchor."""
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
    """Eqs. 3 and 6 without λ: ½ Σ_i Ω_i (θ_i − θ*_i)²."""
    return 0.5 * (importance * (parameters - anchor).square()).sum()


def mas_importance(model: Backbone, batches: Iterable[Batch]) -> Tensor:
    """Eqs. 1 and 2: Ω_i, the mean over examples of |∂S/∂θ_i|, S the score of the right pair."""
    positives = (batch.positives() for batch in batches)
    return mean_over_examples(model, positives, lambda output, _: output.score, torch.abs)


def fisher_information(model: Backbone, batches: Iterable[Batch]) -> Tensor:
    """EWC's diagonal Fisher: the mean over examples of (∂L/∂θ_i)²."""
    return mean_over_examples(model, batches, backbone_in(model).loss_of, torch.square)


def module_shares(model: Backbone, importance: Tensor) -> dict[str, Tensor]:
    """Eqs. 4 and 5: W_m, each module's mean importance over the sum of the three means."""
    model = backbone_in(model)
    pieces, groups = by_name(model, importance), model.parameter_groups()
    modules = [module for module in MODULES if groups[module]]  # another backbone may have none
    means = [torch.cat([pieces[name].flatten() for name in groups[m]]).mean() for m in modules]
    shares = nn.functional.normalize(importance.new_tensor(means), p=1, dim=0)
    return dict(zip(modules, shares, strict=True))


def weigh_by_module(
    model: Backbone, importance: Tensor, weights: Mapping[str, float] | None = None
) -> Tensor:
    """W_m · Ω_i of Eq. 6. The shared language parameters keep weight 1.

    `weights` replaces that of each module that it names, or of "shared".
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
