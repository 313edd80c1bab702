"""Makes a task's optimiser, and takes its steps."""

from collections.abc import Callable

from torch.nn.utils import clip_grad_value_
from torch.optim import SGD, Adam, Optimizer

from crec_lab.config import Settings
from crec_lab.errors import InputError
from crec_lab.models.backbone import Backbone

NewOptimizer = Callable[..., Optimizer]  # called as new_optimizer(parameters, lr=...)


def make_optimizer(model: Backbone, own: NewOptimizer | None) -> Optimizer:
    settings, parameters = model.settings, list(model.parameters())
    try:
        if own:
            optimizer = own(parameters, lr=settings.learning_rate)
        elif settings.optimizer == "sgd":
            optimizer = SGD(parameters, settings.learning_rate, momentum=0.9)
        else:
            betas = float(settings.adam_beta1), float(settings.adam_beta2)
            optimizer = Adam(parameters, settings.learning_rate, betas, fused=True)
        for group in optimizer.param_groups:
            group.setdefault("initial_lr", group["lr"])  # what the schedule scales
    except Exception as error:
        raise _unfit(settings, error) from error
    return optimizer


def update(optimizer: Optimizer, settings: Settings) -> None:
    """Clips the gradients, and moves the weights."""
    try:
        if settings.gradient_clip:
            at_once = settings.device != "mps"  # which has no kernel for that
            for group in optimizer.param_groups:
                clip_grad_value_(group["params"], settings.gradient_clip, foreach=at_once)
        optimizer.step()
    except Exception as error:
        raise _unfit(settings, error) from error


def _unfit(settings: Settings, error: Exception) -> InputError:
    return InputError(
        f"The optimizer {settings.optimizer} failed with {repr(error)[:200]}. It must take the "
        "model's parameters and lr=, and step on dense gradients without a closure."
    )
