"""The optimisers that have a name."""

from functools import partial
from itertools import compress
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, Optimizer

from crec_lab.config import Settings
from crec_lab.trainer import NewOptimizer


def named_optimizer(settings: Settings) -> NewOptimizer:
    if settings.optimizer == "sgd":
        return partial(SGD, momentum=0.9)
    return partial(LightAdam, betas=(float(settings.adam_beta1), float(settings.adam_beta2)))


class LightAdam(Optimizer):
    """torch's fused Adam, bit for bit, without Optimizer's own methods.

    Those import torch's compiler, which costs each process as much as a third of a short run.
    """

    def __init__(self, parameters: list[Tensor], lr: float, betas: tuple[float, float]) -> None:
        self.param_groups, self.betas = [{"params": parameters, "lr": lr}], betas
        self.steps = torch.zeros(len(parameters), device=parameters[0].device)
        zeros = ([torch.zeros_like(parameter) for parameter in parameters] for _ in range(2))
        self.moments = [*zeros, list(self.steps.unbind())]

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.param_groups[0]["params"]:
            parameter.grad = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group], (beta1, beta2) = self.param_groups, self.betas
        gradients = [parameter.grad for parameter in group["params"]]
        if any(moves := [gradient is not None for gradient in gradients]):
            self.steps += 1 if all(moves) else self.steps.new_tensor(moves)
            columns = group["params"], gradients, *self.moments
            *tensors, steps = (list(compress(column, moves)) for column in columns)
            rule = {"lr": group["lr"], "beta1": beta1, "beta2": beta2, "eps": 1e-8}
            rule |= {"weight_decay": 0, "amsgrad": False, "maximize": False}
            torch._fused_adam_(*tensors, [], steps, **rule)  # type: ignore[call-overload]

    def state_dict(self) -> dict[str, Any]:
        schedule = {key: value for key, value in self.param_groups[0].items() if key != "params"}
        return {"moments": self.moments, "schedule": schedule}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for own, saved in zip(self.moments, state_dict["moments"], strict=True):
            torch._foreach_copy_(own, saved)
        self.param_groups[0] |= state_dict["schedule"]
