"""Methods that remember examples and replay them: N-EM, M-EM and experience replay."""

from dataclasses import dataclass

import torch
from torch import Tensor

from crec_lab._support.errors import require_choice, require_integer
from crec_lab.batching.batch import Batch
from crec_lab.buffer import SELECTIONS, assess, rank, sample, trim
from crec_lab.methods.method import Method, Task


@dataclass(eq=False, kw_only=True)
class Replay(Method):
    """Algorithm 1, lines 1-6. A subclass fills `buffer` in `end_task`."""

    capacity: int = 120  # K, in expressions
    replay_size: int = 40  # drawn for each step

    def __post_init__(self) -> None:
        super().__post_init__()
        require_integer("capacity", self.capacity, 1)
        require_integer("replay_size", self.replay_size, 1)
        self.buffer: list[int] = []

    def make_batch(self, ids: list[int]) -> Batch:
        return self.load(ids, sample(self.buffer, self.replay_size))

    def loss(self, batch: Batch) -> Tensor:
        """LLoss + HLoss: the mean over the new examples plus the mean over the replayed."""
        losses = self.model.loss(batch)
        replayed = min(self.replay_size, len(self.buffer))
        if not replayed:
            return losses.mean()
        return losses[:-replayed].mean() + losses[-replayed:].mean()


@dataclass(eq=False, kw_only=True)
class NEM(Replay):
    """Algorithm 1, lines 7-17, naive explicit memory: each task keeps its lowest losses."""

    selection: str = "low"  # or "high", or "random"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("selection", self.selection, SELECTIONS)
        self.rankings: list[list[int]] = []  # each task's stored ids, the last to go first
        self.task_sizes: list[int] = []

    def end_task(self, task: Task) -> None:
        super().end_task(task)
        assessed = assess(self.model, self.batches(task.ids))
        self.assessed = assessed | {"score": self.score(assessed)}  # kept for the buffer explorer
        self.task_sizes.append(len(task.ids))
        rankings = [*self.rankings, self.ranking(self.assessed)]
        self.rankings = trim(rankings, self.task_sizes, self.capacity)
        self.buffer = [id for ranking in self.rankings for id in ranking]

    def ranking(self, assessed: dict[str, Tensor]) -> list[int]:
        if self.selection == "random":
            return assessed["id"][assessed["lot"].argsort()].tolist()
        order = rank(assessed["score"], self.tie_break(assessed), self.selection)
        return assessed["id"][order].tolist()

    def score(self, assessed: dict[str, Tensor]) -> Tensor:
        return assessed["loss"]

    def tie_break(self, assessed: dict[str, Tensor]) -> Tensor:
        return assessed["lot"]


@dataclass(eq=False, kw_only=True)
class MEM(NEM):
    """Modular explicit memory: the score is w_sub · ℓ, and ties go to the larger w_sub."""

    def score(self, assessed: dict[str, Tensor]) -> Tensor:
        return assessed["subject_weight"] * assessed["loss"]

    def tie_break(self, assessed: dict[str, Tensor]) -> Tensor:
        return -assessed["subject_weight"]


@dataclass(eq=False, kw_only=True)
class ER(Replay):
    """Experience replay from a reservoir: every example so far is equally likely to be kept."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.offered = 0

    def end_task(self, task: Task) -> None:
        super().end_task(task)
        for id in task.ids:
            self.offered += 1
            if len(self.buffer) < self.capacity:
                self.buffer.append(id)
            elif (slot := int(torch.randint(self.offered, ()))) < self.capacity:
                self.buffer[slot] = id
