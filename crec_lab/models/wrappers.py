"""Finds the backbone inside the wrappers of torch and peft."""

from torch import nn

from crec_lab.errors import InputError
from crec_lab.models.backbone import Backbone

# torch.compile, DataParallel, AveragedModel and get_peft_model hand a batch on as it is.
WRAPPING_PACKAGES = ("torch", "peft")


def backbone_in(model: nn.Module) -> Backbone:
    """Returns the model itself if it is a Backbone, or else the Backbone that it wraps."""
    if isinstance(model, Backbone):
        return model
    inside = list(model.children()) if isinstance(model, nn.Module) else []
    if len(inside) == 1 and type(model).__module__.partition(".")[0] in WRAPPING_PACKAGES:
        return backbone_in(inside[0])
    raise InputError(
        f"The model must be a crec_lab.Backbone, and {type(model).__name__} is not. Make your "
        "network a subclass of Backbone, or pass the Backbone that is inside your wrapper."
    )
