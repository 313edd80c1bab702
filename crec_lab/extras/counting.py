"""A part of experts and dmm++: they count the words of their training examples."""

from collections.abc import Callable, Iterable

from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.methods.method import Method, Task


class CountsWords(Method):
    """Counts a task's words before it trains on them, and a stream's words as they arrive."""

    def count_words(self, batches: Iterable[Batch]) -> None:
        """Adds the words of the examples in the `batches` to the method's counts."""
        raise NotImplementedError

    def begin_task(self, task: Task) -> Task:
        if not self.model.settings.online:
            self.count_words(self.batches(task.ids))
        return super().begin_task(task)

    def step(self, batch: Batch, update: Callable[[], None]) -> Tensor:
        if self.model.settings.online:
            self.count_words([self.load(batch.ids[~batch.replayed])])
        return super().step(batch, update)
