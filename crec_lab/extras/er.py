"""Experience replay (Chaudhry et al., 2019)."""

import torch

from crec_lab.methods.method import Task
from crec_lab.methods.replay import Replay


class ER(Replay):
    """Replays a reservoir sample, in which every example so far is equally likely to be.

    `replay_size` is how many old examples each step draws.
    """

    fills_buffer = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.offered = 0

    def end_task(self, task: Task) -> None:
        self._refill_buffer(task)
        super().end_task(task)

    def _refill_buffer(self, task: Task) -> None:
        for id in task.ids:
            self.offered += 1
            if len(self.buffer) < self.capacity:
                self.buffer.append(id)
                continue
            slot = int(torch.randint(self.offered, ()))
            if slot < self.capacity:
                self.buffer[slot] = id
