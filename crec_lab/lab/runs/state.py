"""A method's attributes as they are saved, and the method and model made from them again."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from torch import Tensor, nn

from crec_lab.lab.migrations import upgrade_modes
from crec_lab.methods.method import Method, TrainingContext, overrides
from crec_lab.methods.options import SET_UP
from crec_lab.models.backbone import Backbone

MODEL_COPY = "copy of the model"
NOT_LEARNED = {*vars(nn.Module()), "as_built", "score_bonus"}  # among a layer's attributes
Location = tuple[str | int, ...]  # an attribute's name, then positions in the tuples inside it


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
        if name not in (*TrainingContext.__annotations__, SET_UP)
        and not (id(value) in layers and overrides(method, "extend_model"))
    }


def restore(method: Method, state: dict[str, Any]) -> None:
    for name, value in _from_data(state, method).items():
        if isinstance(value, defaultdict) and not value.default_factory:  # a lambda is not saved
            value.default_factory = getattr(vars(method).get(name), "default_factory", None)
        vars(method)[name] = value


def modes_of(model: nn.Module) -> dict[str, Any]:
    """What a state_dict leaves out."""
    return {
        "frozen": [name for name, p in model.named_parameters() if not p.requires_grad],
        "evaluating": [name for name, layer in model.named_modules() if not layer.training],
        "attributes": {
            name: {k: v for k, v in vars(layer).items() if k not in NOT_LEARNED and _is_kept(v)}
            for name, layer in model.named_modules()
            if layer is model or not type(layer).__module__.startswith(("torch.", "crec_lab."))
        },
    }


def set_modes(model: nn.Module, modes: dict[str, Any]) -> None:
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(name not in modes["frozen"])
    for name, layer in model.named_modules():
        layer.training = name not in modes["evaluating"]
    set_attributes(model, modes)


def set_attributes(model: nn.Module, modes: dict[str, Any]) -> None:
    """A plain attribute may select a layer, as peft's set_adapter does."""
    for name, layer in model.named_modules():
        vars(layer).update(modes["attributes"].get(name, {}))


def _is_kept(value: Any, is_inside: bool = False) -> bool:
    """Numbers, text, containers of those, or one tensor. Many tensors are often a cache."""
    if type(value) is dict:
        return _is_kept(list(value.items()))
    if type(value) in (list, tuple, set):
        return all(_is_kept(item, is_inside=True) for item in value)
    is_tensor = type(value) is Tensor and not is_inside
    return is_tensor or isinstance(value, int | float | str | np.number | None)


def _as_data(value: Any, kind: type[Backbone]) -> Any:
    if type(value) is kind:
        return {MODEL_COPY: value.state_dict(), "modes": modes_of(value)}
    return _for_each_item(value, lambda item: _as_data(item, kind))


def _from_data(value: Any, method: Method) -> Any:
    if type(value) is dict and MODEL_COPY in value:
        copy = deepcopy(method.model, {id(method): method})  # which shares the method
        copy.load_state_dict(value[MODEL_COPY])
        set_modes(copy, upgrade_modes(value["modes"]))
        return copy
    return _for_each_item(value, lambda item: _from_data(item, method))


def _for_each_item(value: Any, change: Callable[[Any], Any]) -> Any:
    """A container of the same kind, with each item changed. Any other value stays."""
    if type(value) in (dict, OrderedDict, defaultdict):
        changed = value.copy()
        changed.update((key, change(item)) for key, item in value.items())
        return changed
    if type(value) is deque:
        return deque(map(change, value), value.maxlen)
    return type(value)(map(change, value)) if type(value) in (list, tuple) else value


def numbers_by_place(state: dict[str, Any]) -> dict[Location, set[int]]:
    """The numbers in a method's `state` that could be examples' ids, by where they are kept.

    The place tells a dict's keys from its values, and the two halves of a pair apart.
    """
    places: dict[Location, set[int]] = {}
    for name, value in state.items():
        for place, number in _whole_numbers(value, (name,)):
            places.setdefault(place, set()).add(number)
    return places


def _whole_numbers(value: Any, path: Location) -> Iterator[tuple[Location, int]]:
    if isinstance(value, Tensor | np.ndarray | np.generic):
        value = value.tolist() if str(value.dtype).endswith(("int32", "int64")) else None
    if isinstance(value, int):
        yield path, value
    elif isinstance(value, dict | list | tuple | set | frozenset | deque):
        is_record = isinstance(value, tuple) and len(value) < 5
        for at, item in enumerate(value.items() if isinstance(value, dict) else value):
            yield from _whole_numbers(item, (*path, at) if is_record else path)
