"""Synaptic Intelligence (Zenke et al., 2017)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.errors import TUNED, require_number, require_positive
from crec_lab.extras.flat_gradients import flat_gradients
from crec_lab.methods.method import Method, Task
from crec_lab.regularizers import flat_parameters, penalty


@dataclass(eq=False, kw_only=True)
class SI(Method):
    """MAS's penalty, with each parameter's part in lowering the loss as its importance.

    `strength` is λ. `damping` (ξ) avoids a division by zero for a parameter that did not move.
    """

    strength: float = TUNED  # λ
    damping: float = 0.1  # ξ, for a parameter that ends where it began

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("strength", self.strength)
        require_positive("damping", self.damping)
        self.importance = self.credit = torch.tensor(0.0)  # Ω, and this task's ω

    def begin_task(self, task: Task) -> Task:
        self.anchor = flat_parameters(self.model).detach()  # θ*
        return super().begin_task(task)

    def step(self, batch: Batch, update: Callable[[], None]) -> Tensor:
        theta = flat_parameters(self.model)
        held = self.strength * penalty(theta, self.anchor, self.importance)
        gradients = []

        def add_penalty_and_update() -> None:
            gradients.append(flat_gradients(self.model))  # g, before the penalty adds its own
            held.backward()
            update()

        loss = super().step(batch, add_penalty_and_update)
        credit = -sum(gradients) * (flat_parameters(self.model) - theta).detach()
        # BatchNorm on identical rows gives huge gradients. Such a step, in which one parameter
        # seems to remove more than the whole loss, is left out.
        if credit.abs().max() <= loss.abs():
            self.credit = self.credit + credit
        return loss + held

    def end_task(self, task: Task) -> None:
        super().end_task(task)
        moved = flat_parameters(self.model).detach() - self.anchor
        self.importance = self.importance + (self.credit / (moved**2 + self.damping)).clamp(min=0)
        self.credit = torch.tensor(0.0)
