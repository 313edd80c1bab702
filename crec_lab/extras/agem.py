"""Averaged Gradient Episodic Memory (Chaudhry et al., 2019)."""

from collections.abc import Callable

from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.buffer import sample
from crec_lab.extras.er import ER
from crec_lab.extras.flat_gradients import flat_gradients, set_gradients


class AGEM(ER):
    """Removes the part of each gradient that would raise the loss on the buffer.

    `replay_size` is how many old examples each step draws to estimate that loss.
    """

    fills_buffer = True

    def make_batch(self, ids: list[int]) -> Batch:
        return self.load(ids)

    def step(self, batch: Batch, update: Callable[[], None]) -> Tensor:
        if not self.buffer:
            return super().step(batch, update)
        self.model.loss(self.load(sample(self.buffer, self.replay_size))).mean().backward()
        reference = flat_gradients(self.model)
        self.model.zero_grad()

        def project_and_update() -> None:
            set_gradients(self.model, project(flat_gradients(self.model), reference))
            update()

        return super().step(batch, project_and_update)


def project(g: Tensor, r: Tensor) -> Tensor:
    """Their Eq. 11: g − (g·r / r·r) r if g·r < 0, and otherwise g itself."""
    return g - (g @ r) / (r @ r) * r if g @ r < 0 else g
