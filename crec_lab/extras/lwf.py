"""Learning without Forgetting (Li and Hoiem, 2016)."""

from copy import deepcopy
from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.errors import TUNED, require_number, require_positive
from crec_lab.methods.method import Method, Task
from crec_lab.models.backbone import Backbone


@dataclass(eq=False, kw_only=True)
class LwF(Method):
    """Keeps the scores on new examples near those of the previous task's model.

    `strength` weighs that KL divergence, and `temperature` divides the scores before the softmax.
    """

    strength: float = TUNED
    temperature: float = 0.1  # well below 1, since scores are cosines

    begins_as_finetuning = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("strength", self.strength)
        require_positive("temperature", self.temperature)
        self.teacher: Backbone | None = None

    def loss(self, batch: Batch) -> Tensor:
        loss = super().loss(batch)
        if self.teacher is None:
            return loss
        everyone = self.load(batch.ids.tolist(), all_candidates=True)
        # In training mode, or the model would learn to imitate only while BatchNorm is frozen.
        new, mask = everyone.by_example(self.model(everyone).score)
        old, _ = everyone.by_example(self.teacher(everyone).score)
        return loss + self.strength * divergence(old, new, mask, self.temperature)

    def end_task(self, task: Task) -> None:
        super().end_task(task)
        self.teacher = deepcopy(self.model).eval().requires_grad_(False)


def divergence(old: Tensor, new: Tensor, mask: Tensor, temperature: float) -> Tensor:
    """The mean over rows of KL(p ‖ q) = Σ p log(p / q), for the softmaxes of old and new."""
    p, q = ((s / temperature).masked_fill(~mask, -1e4).log_softmax(dim=1) for s in (old, new))
    return F.kl_div(q, p, reduction="batchmean", log_target=True)
