"""Least squares from running sums, which cannot forget. docs/closed-form.md derives it.

This is the idea of analytic continual learning (Zhuang et al., 2022) and of RanPAC (McDonnell et
al., 2023), for ranking the boxes of an image.
"""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.errors import TUNED, require_positive
from crec_lab.extras.linear import Linear
from crec_lab.methods.method import Method, Task

EXAMPLES_AT_ONCE = 200


@dataclass(eq=False, kw_only=True)
class ClosedForm(Method):
    """Adds each task to A = Σ φφᵀ and b = Σ φy, and solves w = (A + ρI)⁻¹ b. `ridge` is ρ.

    A sum does not depend on the order of its terms, so w is that of joint training.
    """

    ridge: float = TUNED  # ρ

    own_backbone = Linear

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("ridge", self.ridge)
        self.a = self.b = torch.tensor(0.0)

    def begin_task(self, task: Task) -> Task:
        return super().begin_task(task._replace(epochs=0))  # it takes no gradient step

    @torch.no_grad()
    def end_task(self, task: Task) -> None:
        for start in range(0, len(task.ids), EXAMPLES_AT_ONCE):
            batch = self.load(task.ids[start : start + EXAMPLES_AT_ONCE], all_candidates=True)
            phi, y = rows_and_targets(cast(Linear, self.model), batch)
            self.a, self.b = self.a + phi.T @ phi, self.b + phi.T @ y
        a, b = self.a.cpu().double(), self.b.cpu().double()  # not every GPU has doubles
        w = torch.linalg.solve(a + self.ridge * torch.eye(len(a)), b)
        self.model.get_parameter("weight").copy_(w)
        super().end_task(task)


def rows_and_targets(model: Linear, batch: Batch) -> tuple[Tensor, Tensor]:
    """φ for each candidate, less its mean over that example's candidates; and y, 1 for the target.

    Only the differences between the candidates of an example decide the pick.
    """
    phi, example = model.features(batch), batch.pairs.expression
    counts = example.bincount()
    means = phi.new_zeros(len(counts), phi.shape[1]).index_add(0, example, phi) / counts[:, None]
    y = phi.new_zeros(len(phi))
    y[counts.cumsum(dim=0) - counts + batch.target_place] = 1
    return phi - means[example], y
