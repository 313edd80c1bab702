"""The optimisers that have a name."""

from functools import partial

from torch.optim import SGD, Adam

from crec_lab.config import Settings
from crec_lab.trainer import NewOptimizer


def named_optimizer(settings: Settings) -> NewOptimizer:
    if settings.optimizer == "sgd":
        return partial(SGD, momentum=0.9)
    return partial(Adam, betas=(settings.adam_beta1, settings.adam_beta2), fused=True)
