"""What all methods with a buffer share: old examples join each batch."""

from dataclasses import dataclass

from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.buffer import sample
from crec_lab.errors import TUNED, require_integer
from crec_lab.methods.method import Method


@dataclass(eq=False, kw_only=True)
class Replay(Method):
    """Adds old examples to each batch (Algorithm 1, lines 1-6).

    A subclass puts their ids into the list `self.buffer`, in `end_task`.

    Args:
        capacity: K, the most examples that the buffer should hold.
        replay_size: how many of them each step draws.
    """

    capacity: int = 120
    replay_size: int = TUNED

    begins_as_finetuning = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_integer("capacity", self.capacity, 1)
        require_integer("replay_size", self.replay_size, 1)
        self.buffer: list[int] = []

    def make_batch(self, ids: list[int]) -> Batch:
        return self.load(ids, sample(self.buffer, self.replay_size))

    def mean_over_batch(self, losses: Tensor, batch: Batch) -> Tensor:
        """Adds the mean of the `batch`'s new `losses` (LLoss) and that of its old ones (HLoss)."""
        new, old = losses[~batch.replayed], losses[batch.replayed]
        return new.mean() + old.mean() if len(new) and len(old) else losses.mean()
