"""A method's attributes as they are saved, and the method and model made from them again."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from torch import nn

from crec_lab.methods.method import Method, TrainingContext, overrides
from crec_lab.models.backbone import Backbone

MODEL_COPY = "copy of the model"


def learned_by(method: Method) -> dict[str, Any]:
    model = method.model
    return {"model": model.state_dict(), "method": state_of(method), "modes": modes_of(model)}


def restore_learned(method: Method, saved: dict[str, Any]) -> None:
    method.model.load_state_dict(saved["model"])
    set_modes(method.model, saved["modes"])
    restore(method, saved["method"])


def state_of(method: Method) -> dict[str, Any]:
    """The options and memories. The model's own layers are saved with the model."""
    layers = {id(part) for part in (*method.model.modules(), *method.model.parameters())}
    return {
        name: _as_data(value, type(method.model))
        for name, value in vars(method).items()
        if name not in TrainingContext.__annotations__
        and not (id(value) in layers and overrides(method, "extend_model"))
    }


def restore(method: Method, state: dict[str, Any]) -> None:
    for name, value in _from_data(state, method.model).items():
        if isinstance(value, defaultdict) and not value.default_factory:  # a lambda is not saved
            value.default_factory = getattr(vars(method).get(name), "default_factory", None)
        vars(method)[name] = value


def modes_of(model: nn.Module) -> dict[str, list[str]]:
    """What a state_dict leaves out."""
    return {
        "frozen": [name for name, p in model.named_parameters() if not p.requires_grad],
        "evaluating": [name for name, layer in model.named_modules() if not layer.training],
    }


def set_modes(model: nn.Module, modes: dict[str, list[str]]) -> None:
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(name not in modes["frozen"])
    for name, layer in model.named_modules():
        layer.training = name not in modes["evaluating"]


def _as_data(value: Any, kind: type[Backbone]) -> Any:
    if type(value) is kind:
        return {MODEL_COPY: value.state_dict(), "modes": modes_of(value)}
    return _for_each_item(value, lambda item: _as_data(item, kind))


def _from_data(value: Any, model: Backbone) -> Any:
    if type(value) is dict and MODEL_COPY in value:
        copy = deepcopy(model)
        copy.load_state_dict(value[MODEL_COPY])
        set_modes(copy, value["modes"])
        return copy
    return _for_each_item(value, lambda item: _from_data(item, model))


def _for_each_item(value: Any, change: Callable[[Any], Any]) -> Any:
    """A container of the same kind, with each item changed. Any other value stays."""
    if type(value) in (dict, OrderedDict, defaultdict):
        changed = value.copy()
        changed.update((key, change(item)) for key, item in value.items())
        return changed
    if type(value) is deque:
        return deque(map(change, value), value.maxlen)
    return type(value)(map(change, value)) if type(value) in (list, tuple) else value
