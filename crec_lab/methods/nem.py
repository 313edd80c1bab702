"""N-EM: replay of the examples that each task has learned best."""

from dataclasses import dataclass

from torch import Tensor

from crec_lab.buffer import SELECTIONS, assess, rank, trim
from crec_lab.errors import require_choice
from crec_lab.methods.method import Task
from crec_lab.methods.replay import Replay


@dataclass(eq=False, kw_only=True)
class NEM(Replay):
    """Naive explicit memory: replays the examples with the lowest loss (Algorithm 1, lines 7-17).

    `selection` says which scores are kept: "low", "high" or "random".
    """

    selection: str = "low"  # or "high", or "random"

    fills_buffer = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("selection", self.selection, SELECTIONS)
        self.rankings: list[list[int]] = []  # each task's stored ids, best first
        self.task_sizes: list[int] = []

    def end_task(self, task: Task) -> None:
        assessed = assess(self.model, self.batches(task.ids))
        self.assessed = assessed | {"score": self.score(assessed)}  # kept for the buffer explorer
        self.task_sizes.append(len(task.ids))
        rankings = [*self.rankings, self.ranking(self.assessed)]
        self.rankings = trim(rankings, self.task_sizes, self.capacity)
        self.buffer = [id for ranking in self.rankings for id in ranking]
        super().end_task(task)  # last, so that a penalty follows in either order of base classes

    def ranking(self, assessed: dict[str, Tensor]) -> list[int]:
        """Returns the ids of the `assessed` examples, with the first to keep first."""
        if self.selection == "random":
            return assessed["id"][assessed["random_rank"].argsort()].tolist()
        order = rank(assessed["score"], self.tie_break(assessed), self.selection)
        return assessed["id"][order].tolist()

    def score(self, assessed: dict[str, Tensor]) -> Tensor:
        """Returns a score (examples,) from `assessed`, the result of `buffer.assess`."""
        return assessed["loss"]

    def tie_break(self, assessed: dict[str, Tensor]) -> Tensor:
        """Returns a number for each `assessed` example. Among equal scores, the lowest is kept."""
        return assessed["random_rank"]
