"""This lab's own method, chosen on CRefCOCO's val split. docs/modules.md has its ablation."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.buffer import sample
from crec_lab.errors import require_flag, require_number
from crec_lab.extras.counting import CountsWords
from crec_lab.extras.er import ER
from crec_lab.extras.step_back import StepBack
from crec_lab.extras.word_replay import add_words, word_replay_loss
from crec_lab.methods.method import Task


@dataclass(eq=False, kw_only=True)
class DMMPlusPlus(ER, StepBack, CountsWords):
    """Replays examples and generated phrases, and undoes a part of each task's change.

    Args:
        coverage: keep every category in the buffer; False keeps a reservoir sample.
        replay_weight: the weight of the stored examples' loss.
        babble_weight: the weight of the generated phrases' loss.
        word_speed: multiplies the steps of the word vectors, from the second task on.
    """

    coverage: bool = True
    replay_weight: float = 0.1
    babble_weight: float = 1.0
    word_speed: float = 8.0

    fills_buffer = True
    begins_as_finetuning = False  # it counts words from the start

    def __post_init__(self) -> None:
        super().__post_init__()
        require_flag("coverage", self.coverage)
        for name in ("replay_weight", "babble_weight", "word_speed"):
            require_number(name, getattr(self, name))
        self.word_counts = torch.tensor(0.0)

    def count_words(self, batches: Iterable[Batch]) -> None:
        if not self.word_counts.ndim:
            categories = max(example.category for example in self.examples) + 1
            self.word_counts = torch.zeros(categories, self.model.word_embedding().num_embeddings)
        add_words(self.word_counts, batches, self.examples)

    def mean_over_batch(self, losses: Tensor, batch: Batch) -> Tensor:
        new, old = losses[~batch.replayed], losses[batch.replayed]
        if not (len(new) and len(old)):
            return losses.mean()
        on_words = word_replay_loss(self.model, batch, self.examples, self.word_counts)
        return new.mean() + self.replay_weight * old.mean() + self.babble_weight * on_words

    def step(self, batch: Batch, update: Callable[[], None]) -> Tensor:
        vectors = self.model.word_embedding().weight.detach()
        before, loss = vectors.clone(), super().step(batch, update)
        if self.buffer:  # from the second task on
            vectors += (self.word_speed - 1) * (vectors - before)
        return loss

    def _refill_buffer(self, task: Task) -> None:
        if self.coverage:
            ids, sizes = self.buffer + sample(task.ids, len(task.ids)), self.word_counts.sum(dim=1)
            categories = [self.examples[id].category for id in ids]
            self.buffer = cover(ids, categories, sizes.tolist(), self.capacity)
        else:
            super()._refill_buffer(task)


def cover(
    ids: Sequence[int], groups: Sequence[int], sizes: Sequence[float], capacity: int
) -> list[int]:
    """The first id of every group, and then more of each by the square root of its size."""
    seen: Counter[int] = Counter()
    turn = []
    for group in groups:
        turn.append(seen[group] / sizes[group] ** 0.5)
        seen[group] += 1
    return [ids[at] for at in sorted(range(len(ids)), key=turn.__getitem__)[:capacity]]
