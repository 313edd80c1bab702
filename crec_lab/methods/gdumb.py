"""GDumb (Prabhu et al., 2020): keep a balanced memory, and learn from nothing else."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from crec_lab.buffer import sample, trim
from crec_lab.errors import TUNED, require_choice, require_integer
from crec_lab.methods.method import Method, Task


@dataclass(eq=False, kw_only=True)
class GDumb(Method):
    """Keeps a buffer with an equal part for each task, and trains a new model on it alone.

    Args:
        capacity: the size of the buffer.
        capacity_unit: what that counts: "expressions", or "refs" with all their expressions.
        memory_epochs: the passes over the buffer; None takes the task's epochs.
    """

    capacity: int = TUNED
    capacity_unit: str = TUNED
    memory_epochs: int | None = TUNED

    fills_buffer = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_integer("capacity", self.capacity, 1)
        require_choice("capacity_unit", self.capacity_unit, ("expressions", "refs"))
        if self.memory_epochs is not None:
            require_integer("memory_epochs", self.memory_epochs, 1)
        self.initial_weights: dict[str, Any] = {}
        self.memories: list[list[list[int]]] = []  # task, then unit, then id
        self.buffer: list[int] = []

    def begin_task(self, task: Task) -> Task:
        self.initial_weights = self.initial_weights or deepcopy(self.model.state_dict())
        self.model.load_state_dict(self.initial_weights)
        memories = [*self.memories, sample(self.units(task), self.capacity)]
        self.memories = trim(memories, [1] * len(memories), self.capacity)  # equal shares
        self.buffer = [id for memory in self.memories for unit in memory for id in unit]
        return super().begin_task(Task(task.name, self.buffer, self.memory_epochs or task.epochs))

    def units(self, task: Task) -> list[list[int]]:
        """Returns the `task`'s ids, in the groups that are stored together."""
        if self.capacity_unit == "refs":
            return [list(ids) for _, ids in groupby(task.ids, lambda id: self.examples[id].ref_id)]
        return [[id] for id in task.ids]
