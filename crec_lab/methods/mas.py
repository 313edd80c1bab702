"""Memory Aware Synapses (Aljundi et al., 2018), the paper's naive implicit memory, N-IM."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.buffer import sample
from crec_lab.errors import TUNED, require_flag, require_integer, require_number
from crec_lab.methods.method import Method, Task
from crec_lab.regularizers import flat_parameters, mas_importance, penalty


@dataclass(eq=False, kw_only=True)
class MAS(Method):
    """Penalises changes to the parameters that the score is sensitive to (Eq. 3).

    It keeps `anchor` (θ*), `importance` (Ω) and `stiffness` (Ω as the penalty uses it).

    Args:
        strength: λ, the weight of the penalty.
        importance_samples: how many examples of each task estimate Ω; None takes all.
        by_share: weigh each task's Ω by its share of the examples so far.
    """

    strength: float = TUNED
    importance_samples: int | None = TUNED
    by_share: bool = TUNED

    begins_as_finetuning = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("strength", self.strength)
        if self.importance_samples is not None:
            require_integer("importance_samples", self.importance_samples, 1)
        require_flag("by_share", self.by_share)
        self._seen, self._share = 0, 1.0
        self.anchor: Tensor | None = None  # θ*
        self.importance = self.stiffness = torch.tensor(0.0)  # Ω, and what the penalty uses

    def begin_task(self, task: Task) -> Task:
        if self.by_share:  # so that a small old task does not restrict a large new one
            self._seen += len(task.ids)
            self._share = len(task.ids) / self._seen
            is_weighted = self.stiffness is not self.importance
            self.importance = (1 - self._share) * self.importance
            self.stiffness = (1 - self._share) * self.stiffness if is_weighted else self.importance
        return super().begin_task(task)

    def loss(self, batch: Batch) -> Tensor:
        loss = super().loss(batch)
        if self.anchor is None:
            return loss
        theta = flat_parameters(self.model)
        return loss + self.strength * penalty(theta, self.anchor, self.stiffness)

    def end_task(self, task: Task) -> None:
        super().end_task(task)
        ids = self._importance_ids(task.ids, self.importance_samples or len(task.ids))
        self.importance = self.importance + self._share * self.estimate(self.batches(ids))
        self.stiffness = self.weigh(self.importance)
        self.anchor = flat_parameters(self.model).detach()

    def estimate(self, batches: Iterable[Batch]) -> Tensor:
        """Returns one task's importance (parameters,), from `batches` of its examples."""
        return mas_importance(self.model, batches)

    def weigh(self, importance: Tensor) -> Tensor:
        """Returns the `importance` (parameters,) as the penalty uses it. W-IM changes it."""
        return importance

    def _importance_ids(self, ids: list[int], count: int) -> list[int]:
        return sample(ids, count)
