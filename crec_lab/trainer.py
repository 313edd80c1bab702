"""The one training loop, which every method shares: the paper's Algorithm 1."""

from collections.abc import Callable, Iterable

from torch import Tensor
from torch.nn.utils import clip_grad_value_
from torch.optim import Optimizer

from crec_lab._support.errors import InputError, require_returned
from crec_lab._support.seeds import reseed
from crec_lab.batching.feed import Feed
from crec_lab.config import Settings
from crec_lab.methods.method import Method, Task
from crec_lab.models.modes import in_precision

NewOptimizer = Callable[..., Optimizer]  # called as new_optimizer(parameters, lr=...)


class Observer:
    """Watches the loop. This one does nothing; runs/journal.py measures, saves and resumes."""

    def tasks_to_do(self, tasks: list[Task]) -> Iterable[tuple[int, Task]]:
        return enumerate(tasks)

    def epochs_to_do(self, task: Task, optimizer: Optimizer) -> Iterable[int]:
        return range(task.epochs)

    def after_step(self, loss: float, progress: float) -> None:
        """`progress` reaches 1 with the task's last step."""

    def after_task(self, task: Task) -> None:
        pass


def train(
    method: Method,
    tasks: list[Task],
    feed: Feed,
    new_optimizer: NewOptimizer,
    seed: int,
    observer: Observer,
) -> None:
    model, settings = method.model, method.model.settings
    for number, task in observer.tasks_to_do(tasks):
        reseed(seed, "begin", number)
        lesson = begin_task(method, task, feed)
        optimizer = new_optimizer(list(model.parameters()), lr=settings.learning_rate)

        for epoch in observer.epochs_to_do(lesson, optimizer):
            reseed(seed, "epoch", number, epoch)
            model.train()
            model.task_progress = epoch / lesson.epochs
            batches = feed.shuffled(lesson.ids)
            for done, ids in enumerate(batches):
                follow_schedule(optimizer, settings, (epoch + done / len(batches)) / lesson.epochs)
                loss = train_step(method, ids, optimizer, settings)
                observer.after_step(loss, (epoch + (done + 1) / len(batches)) / lesson.epochs)

        reseed(seed, "end", number)
        method.end_task(task)  # refills the buffer, and estimates importance
        observer.after_task(task)


def train_step(method: Method, ids: list[int], optimizer: Optimizer, settings: Settings) -> float:
    def update() -> None:
        at_once = settings.device != "mps"  # which has no kernel for that
        for group in optimizer.param_groups:
            clip_grad_value_(group["params"], settings.gradient_clip, foreach=at_once)
        optimizer.step()

    optimizer.zero_grad()
    batch = method.make_batch(ids)
    with in_precision(settings):
        loss = method.step(batch, update)
    require_returned("step", loss, Tensor)
    return loss.item()


def begin_task(method: Method, task: Task, feed: Feed) -> Task:
    """What the method chooses to train on. For most, that is the task itself."""
    feed.set_current_task(task.ids)  # so that a batch can tell which rows are replayed
    lesson = method.begin_task(task)
    if not isinstance(lesson, Task) or not len(lesson.ids):
        raise InputError("begin_task must return a Task with at least one example.")
    lesson = lesson._replace(ids=[int(id) for id in lesson.ids])
    feed.set_current_task(lesson.ids)
    return lesson


def follow_schedule(optimizer: Optimizer, settings: Settings, progress: float) -> None:
    for group in optimizer.param_groups:  # what is kept here is saved with the optimiser
        step = group["schedule_step"] = group.get("schedule_step", -1) + 1
        initial = group.setdefault("initial_lr", group["lr"])
        group["lr"] = initial * settings.learning_rate_factor(step, progress)
