"""Decides whether the hand-written passes compute what the model's own layers would."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.modules import module as every_module

from crec_lab.batching.batch import Batch
from crec_lab.models.fast.by_hand.tape import Weights
from crec_lab.models.fast.layers import Dropout, RowNorm

WIDEST, MOST_CELLS = 128, 9  # written for laptop sizes; larger ones are left to torch
PRECISIONS = torch.float32, torch.float64

_VIEWS: WeakKeyDictionary[nn.Module, tuple[list[int], Weights]] = WeakKeyDictionary()


class Ready(NamedTuple):
    weights: Weights
    parameters: list[Tensor]  # in the order of weights.parameters
    normalises: bool  # BatchNorm is in training mode
    drops: bool  # and dropout


def layout_of(model: nn.Module) -> list[Any] | None:
    """To compare with later. None if a layer's class has been given another `forward`."""
    layers = _layers(model)
    is_ours = all(type(x).forward.__module__.startswith(("crec_lab.", "torch.")) for x in layers)
    return _layout(layers) if is_ours else None


def ready_by_hand(model: Any, batch: Batch) -> Ready | None:
    """None if a user has added, changed or hooked a layer, or asks for what only torch can do."""
    if (
        not batch.tokens.is_cpu
        or model.settings.width > WIDEST
        or batch.regions.low.shape[1] > MOST_CELLS
        or not len(batch.pairs.region)
        or any(part.requires_grad for part in batch.regions)
        or torch.is_autocast_enabled("cpu")
        or torch._C._are_functorch_transforms_active()
        or every_module._global_forward_hooks
        or _layout(layers := _layers(model)) != model.layout
    ):
        return None
    normalises, drops = ({x.training for x in layers if type(x) is k} for k in (RowNorm, Dropout))
    parameters = [p for layer in layers for p in layer._parameters.values()]
    if len(normalises) > 1 or len(drops) > 1 or parameters[0].dtype not in PRECISIONS:
        return None
    tensors = parameters + [b for layer in layers for b in layer._buffers.values()]
    addresses = [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
    if 0 in addresses:  # a bias or a statistic has been taken out
        return None
    if model not in _VIEWS or _VIEWS[model][0] != addresses:
        _VIEWS[model] = addresses, _weights(model, layers)
    return Ready(_VIEWS[model][1], parameters, normalises.pop(), drops.pop())


def _weights(model: nn.Module, layers: list[Any]) -> Weights:
    name = {layer: name for name, layer in model.named_modules()}
    return Weights(
        {key: tensor.numpy() for key, tensor in model.state_dict().items()},
        tuple(f"{name[layer]}.{key}" for layer in layers for key in layer._parameters),
        {name[layer]: layer.p for layer in layers if type(layer) is Dropout},
    )


def _layers(model: nn.Module) -> list[Any]:
    """As modules(), without building their names."""
    layers: list[Any] = [model]
    for layer in layers:
        layers += layer._modules.values()
    return layers


def _layout(layers: list[Any]) -> list[Any]:
    return [len(layers[0]._parameters)] + [
        (
            type(layer),
            type(layer).forward,
            "forward" in (own := vars(layer)),
            len(own["_parameters"]),
            (own["eps"], own["momentum"]) if "eps" in own else own.get("p"),
            not (own["_forward_hooks"] or own["_forward_pre_hooks"]),
            not (own["_backward_hooks"] or own["_backward_pre_hooks"]),
        )
        for layer in layers[1:]
    ]
