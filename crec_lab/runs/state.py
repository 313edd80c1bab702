"""A method's attributes as they are saved, and the method and model made from them again."""

from collections import defaultdict
from copy import deepcopy
from typing import Any

from torch import nn

from crec_lab.methods.method import Attached, Method
from crec_lab.models.backbone import Backbone

MODEL_COPY = "copy of the model"


def join(method: Method, model: Backbone) -> None:
    method.model = model
    method.extend_model(model)
    model.extended = _overrides(method, "extend_model")
    if _overrides(method, "score_bonus"):  # a function, so that a copy of the model copies no more
        model.score_bonus = lambda output, batch: method.score_bonus(output, batch)


def changes_the_model(method: Method) -> bool:
    return _overrides(method, "extend_model") or _overrides(method, "score_bonus")


def state_of(method: Method) -> dict[str, Any]:
    """The options and memories. The model's own layers are saved with the model."""
    layers = {id(part) for part in (*method.model.modules(), *method.model.parameters())}
    return {
        name: _as_data(value, type(method.model))
        for name, value in vars(method).items()
        if name not in Attached.__annotations__
        and not (id(value) in layers and method.model.extended)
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


def _overrides(method: Method, hook: str) -> bool:
    return getattr(type(method), hook) is not getattr(Method, hook)


def _as_data(value: Any, kind: type[Backbone]) -> Any:
    if type(value) is kind:
        return {MODEL_COPY: value.state_dict(), "modes": modes_of(value)}
    if type(value) is dict:
        return {key: _as_data(item, kind) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_as_data(item, kind) for item in value)
    return value


def _from_data(value: Any, model: Backbone) -> Any:
    if type(value) is dict and MODEL_COPY in value:
        (copy := deepcopy(model)).load_state_dict(value[MODEL_COPY])
        set_modes(copy, value["modes"])
        return copy
    if type(value) is dict:
        return {key: _from_data(item, model) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_from_data(item, model) for item in value)
    return value
