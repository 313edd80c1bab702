"""A shortcut reads some layers' weights without calling them. This tells when it may."""

from typing import Any

from torch import nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from crec_lab.models.language import BiLSTM
from crec_lab.models.layers import Attention, Match, NormScale
from crec_lab.models.location import Location
from crec_lab.models.relation import Relation
from crec_lab.models.subject import Subject

SKIPPED = (Subject, Location, Relation, Attention, Match, NormScale, BiLSTM, nn.Linear)
AS_WRITTEN: dict[type, object] = {kind: kind.forward for kind in SKIPPED}


def is_plain(layer: nn.Module, kind: type) -> bool:
    """False if it has been replaced, wrapped, patched or hooked."""
    return getattr(layer.forward, "__func__", None) is AS_WRITTEN[kind] and not has_hooks(layer)


def has_hooks(layer: nn.Module) -> bool:
    own = layer.register_forward_hook, layer.register_forward_pre_hook
    backward = layer.register_full_backward_hook, layer.register_full_backward_pre_hook
    of_all = register_module_forward_hook, register_module_forward_pre_hook
    return any(map(_is_in_use, (*own, *backward, *of_all)))


def _is_in_use(register: Any) -> bool:
    """torch has no call that lists hooks, but the handle of a new one leads to the others."""
    with register(print) as handle:
        return len(handle.hooks_dict_ref() or ()) > 1
