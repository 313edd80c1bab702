"""This lab's own method, chosen on CRefCOCO's val split. docs/dmm-plus.md has its ablation."""

from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor

from crec_lab.babble import babble_loss, count_words
from crec_lab.batching.batch import Batch
from crec_lab.buffer import cover, sample
from crec_lab.errors import require_flag, require_number
from crec_lab.methods.explicit import ER
from crec_lab.methods.method import Task


@dataclass(eq=False, kw_only=True)
class DMMPlusPlus(ER):
    """A buffer that covers the categories, babble about them, and a step back after each task."""

    replay_size: int = 120
    coverage: bool = True  # False: a reservoir sample, as in ER
    replay_weight: float = 0.1  # small, or the buffer is learned by heart
    babble_weight: float = 1.0
    step_back: float = 0.3  # the share of each task's change in the weights that is undone

    def __post_init__(self) -> None:
        super().__post_init__()
        require_flag("coverage", self.coverage)
        require_number("replay_weight", self.replay_weight)
        require_number("babble_weight", self.babble_weight)
        require_number("step_back", self.step_back, high=1)
        self.word_counts = torch.tensor(0.0)
        self.old_weights: dict[str, Tensor] = {}

    def begin_task(self, task: Task) -> Task:
        counts = count_words(self.batches(task.ids), self.examples, self.model.words)
        self.word_counts = self.word_counts + counts
        return task

    def loss(self, batch: Batch) -> Tensor:
        losses, replayed = self.model.loss(batch), min(self.replay_size, len(self.buffer))
        if not replayed:
            return losses.mean()
        babbled = babble_loss(self.model, batch, self.examples, self.word_counts)
        new, old = losses[:-replayed].mean(), losses[-replayed:].mean()
        return new + self.replay_weight * old + self.babble_weight * babbled

    def end_task(self, task: Task) -> None:
        if self.coverage:
            ids, sizes = self.buffer + sample(task.ids, len(task.ids)), self.word_counts.sum(dim=1)
            categories = [self.examples[id].category for id in ids]
            self.buffer = cover(ids, categories, sizes.tolist(), self.capacity)
        else:
            super().end_task(task)
        weights = self.model.state_dict()  # with BatchNorm's statistics
        for name, old in self.old_weights.items():
            if old.is_floating_point():
                weights[name].lerp_(old, self.step_back)
        self.old_weights = deepcopy(weights)
