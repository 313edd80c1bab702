"""The interface of a continual method, and the two methods that add nothing to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.data.dataset import Example
from crec_lab.models.backbone import Backbone


class Task(NamedTuple):
    name: str
    ids: list[int]  # the examples to train on
    epochs: int


class Attached:
    """What the trainer gives a method before the first task."""

    model: Backbone
    examples: Sequence[Example]  # by id
    load: Callable[..., Batch]  # one or more lists of ids as a batch, with fresh negatives
    batches: Callable[[Sequence[int]], Iterator[Batch]]  # a list of ids, shuffled into batches


@dataclass(eq=False)
class Method(Attached):
    """Subclass this, override some of the five hooks, and pass it to `run`.

    Dataclass fields are the method's options. Every attribute is saved as training goes, so
    keep to numbers, text, tensors, and lists, tuples, sets and dicts of them.
    """

    merges_tasks: ClassVar[bool] = False

    def __post_init__(self) -> None:
        """Checks the options and sets up empty memories. Call super() first."""

    def begin_task(self, task: Task) -> Task:
        """Chooses what to train on."""
        return task

    def make_batch(self, ids: list[int]) -> Batch:
        """Loads one step's examples. Replay adds old ones here."""
        return self.load(ids)

    def loss(self, batch: Batch) -> Tensor:
        return self.model.loss(batch).mean()

    def step(self, batch: Batch, update: Callable[[], None]) -> Tensor:
        """Override this to touch the gradients. `update` clips them and moves the weights."""
        loss = self.loss(batch)
        loss.backward()
        update()
        return loss

    def end_task(self, task: Task) -> None:
        """The last look at the task's examples: remember something."""


class Finetune(Method):
    """Trains on one task after another and remembers nothing: the floor."""


class Joint(Method):
    """Trains once on all tasks together, so it has nothing to forget: the ceiling."""

    merges_tasks = True


def state_of(method: Method) -> dict[str, Any]:
    """The method's options and memories."""
    return {k: value for k, value in vars(method).items() if k not in Attached.__annotations__}
