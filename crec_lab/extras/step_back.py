"""A part of dmm++ and lexicon: after each task, the weights go some of the way back."""

from copy import deepcopy
from dataclasses import dataclass

from torch import Tensor

from crec_lab.errors import require_number
from crec_lab.methods.method import Method, Task


@dataclass(eq=False, kw_only=True)
class StepBack(Method):
    step_back: float = 0.3  # the share of each task's change in the weights that is undone

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("step_back", self.step_back, high=1)
        self.old_weights: dict[str, Tensor] = {}

    def end_task(self, task: Task) -> None:
        weights = self.model.state_dict()  # with BatchNorm's statistics
        for name, old in self.old_weights.items():
            if old.is_floating_point():
                weights[name].lerp_(old, self.step_back)
        self.old_weights = deepcopy(weights) if self.step_back else {}
        super().end_task(task)
