"""The interface of a continual method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.batching.epochs import Batches
from crec_lab.class_text import KeepsItsText
from crec_lab.data.dataset import Example
from crec_lab.errors import require_returned
from crec_lab.methods.hooks import Hook
from crec_lab.methods.options import WithOptions
from crec_lab.models.backbone import Backbone, Output


class Task(NamedTuple):
    """What a method trains on. `task._replace(epochs=3)` gives a changed copy.

    Attributes:
        name: such as "person", or online "window 3".
        ids: the ids of its training examples.
        epochs: the number of passes over them.
    """

    name: str
    ids: list[int]
    epochs: int


class TrainingContext:
    """What the trainer gives a method before the first task."""

    model: Backbone
    examples: Sequence[Example]  # by id
    load: Callable[..., Batch]  # one or more lists of ids as a batch, with fresh negatives
    batches: Callable[[Sequence[int]], Batches]  # a list of ids, shuffled into batches


@dataclass(eq=False)
class Method(TrainingContext, WithOptions, KeepsItsText):
    """A continual method. Subclass this, override some of the hooks, and pass it to `run`.

    For each task the trainer calls `begin_task`, then `make_batch` and `step` for each batch, and
    then `end_task`. Dataclass fields are the method's options. One that prints as TUNED gets the
    value that was tuned for the benchmark. Every attribute is saved, so keep to
    numbers, text, tensors, arrays, copies of the model, and containers of those.

    Attributes:
        model: the `Backbone`.
        examples: the dataset's examples, by id.
        load: `Loader.load`, which turns lists of ids into one batch.
        batches: `Loader.batches`, which shuffles ids into batches.
    """

    merges_tasks: ClassVar[bool] = False  # True: train once, on all tasks together
    is_frozen: ClassVar[bool] = False  # True: only measure the model
    stops_after_task_1: ClassVar[bool] = False
    own_backbone: ClassVar[type[Backbone]] = Backbone  # it replaces any that is no subclass of it
    begins_as_finetuning: ClassVar[bool] = False  # True: runs may share their first task
    fills_buffer: ClassVar[bool] = False  # set by each class with its own rule for self.buffer

    def __post_init__(self) -> None:
        """Checks the options and sets up empty memories. Call super() first."""

    def extend_model(self, model: Backbone) -> None:
        """Adds layers to the `model`, such as an adapter. It is called once, before training."""

    def begin_task(self, task: Task) -> Task:
        """Returns what to train on, and for how long. By default that is the `task` itself."""
        return task

    def make_batch(self, ids: list[int]) -> Batch:
        """Returns the `Batch` for one step's `ids`. Replay adds old examples here."""
        return self.load(ids)

    def step(self, batch: Batch, update: Callable[[], None]) -> Tensor:
        """Trains on one `batch`, and returns its loss. Override this to change the gradients.

        Call `update()` after `backward()`. It clips the gradients and moves the weights.
        """
        loss = self.loss(batch)
        require_returned("loss", loss, Tensor)
        loss.backward()
        update()
        return loss

    def loss(self, batch: Batch) -> Tensor:
        """Returns the `batch`'s loss as one number. A penalty adds to `super().loss(batch)`."""
        require_returned("make_batch", batch, Batch)
        return self.mean_over_batch(self.model.loss(batch), batch)

    def mean_over_batch(self, losses: Tensor, batch: Batch) -> Tensor:
        """Reduces the `losses` (examples,) of a `batch` to one number. Replay weighs them here."""
        return losses.mean()

    def end_task(self, task: Task) -> None:
        """Remembers something of the `task`, such as examples, after its training."""

    def score_bonus(self, output: Output, batch: Batch) -> Tensor | float:
        """Returns what to add to the `output`'s scores of a `batch`, at test time only.

        That is a number, or a tensor (pairs,).
        """
        return 0.0

    @staticmethod
    def working_bytes(words: int) -> int:
        """Returns the memory that the method needs while it works, with so many `words`."""
        return 0


def attach(method: Method, model: Backbone) -> None:
    """Lets the method add its layers and its bonus to the model."""
    method.model = model
    method.extend_model(model)
    if overrides(method, "score_bonus"):
        model.score_bonus = Hook(method, "score_bonus")


def overrides(method: Method, hook: str) -> bool:
    return getattr(type(method), hook) is not getattr(Method, hook)
