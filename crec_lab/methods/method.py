"""The interface of a continual method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.batching.epochs import Batches
from crec_lab.data.dataset import Example
from crec_lab.errors import require_returned
from crec_lab.methods.hooks import Hook
from crec_lab.models.backbone import Backbone, Output


class Task(NamedTuple):
    name: str
    ids: list[int]  # the examples to train on
    epochs: int


class TrainingContext:
    """What the trainer gives a method before the first task."""

    model: Backbone
    examples: Sequence[Example]  # by id
    load: Callable[..., Batch]  # one or more lists of ids as a batch, with fresh negatives
    batches: Callable[[Sequence[int]], Batches]  # a list of ids, shuffled into batches


@dataclass(eq=False)
class Method(TrainingContext):
    """Subclass this, override some of the hooks, and pass it to `run`.

    Dataclass fields are the method's options. Every attribute is saved as training goes, so keep
    to numbers, text, tensors, copies of the model, and lists, tuples, sets and dicts of them.
    """

    merges_tasks: ClassVar[bool] = False  # True: train once, on all tasks together
    is_frozen: ClassVar[bool] = False  # True: only measure the model

    def __post_init__(self) -> None:
        """Checks the options and sets up empty memories. Call super() first."""

    def extend_model(self, model: Backbone) -> None:
        """Once, before training: adds layers to the model, such as an adapter."""

    def begin_task(self, task: Task) -> Task:
        """Chooses what to train on."""
        return task

    def make_batch(self, ids: list[int]) -> Batch:
        """Loads one step's examples. Replay adds old ones here."""
        return self.load(ids)

    def step(self, batch: Batch, update: Callable[[], None]) -> Tensor:
        """Override this to touch the gradients. `update` clips them and moves the weights."""
        loss = self.loss(batch)
        require_returned("loss", loss, Tensor)
        loss.backward()
        update()
        return loss

    def loss(self, batch: Batch) -> Tensor:
        """A penalty adds its term to super().loss(batch)."""
        require_returned("make_batch", batch, Batch)
        return self.mean_over_batch(self.model.loss(batch), batch)

    def mean_over_batch(self, losses: Tensor, batch: Batch) -> Tensor:
        """Replay weighs the old examples against the new here."""
        return losses.mean()

    def end_task(self, task: Task) -> None:
        """The last look at the task's examples: remember something."""

    def score_bonus(self, output: Output, batch: Batch) -> Tensor | float:
        """At test time only: a number to add to the score of each pair."""
        return 0.0


def attach(method: Method, model: Backbone) -> None:
    """Lets the method add its layers and its bonus to the model."""
    method.model = model
    method.extend_model(model)
    if overrides(method, "score_bonus"):
        model.score_bonus = Hook(method, "score_bonus")


def overrides(method: Method, hook: str) -> bool:
    return getattr(type(method), hook) is not getattr(Method, hook)
