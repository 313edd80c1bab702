"""The one training loop, which every method shares: the paper's Algorithm 1."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from torch import Tensor

from crec_lab.batching.loader import Loader
from crec_lab.batching.sampling import batch_count
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.errors import InputError, require_returned
from crec_lab.evaluation import predict
from crec_lab.methods.method import Method, Task, attach
from crec_lab.models.backbone import Backbone
from crec_lab.models.guard import guarding, require_finite, require_trainable
from crec_lab.models.modes import in_precision
from crec_lab.optimizers import NewOptimizer, make_optimizer, update
from crec_lab.seeds import reseed
from crec_lab.stream import Stream, make_stream


class Observer:
    """Watches the loop, and changes nothing. The lab's recorder measures and saves."""

    def after_step(self, loss: float, progress: float) -> None:
        """`progress` reaches 1 with the task's last step."""

    def after_epoch(self) -> None:
        pass

    def after_task(self) -> None:
        pass


@dataclass
class Progress:
    """How far the current task has been trained."""

    epochs_done: int = 0
    steps: int = 0  # online, those of the whole stream
    examples: int = 0
    best_accuracy: float = -1.0
    best_weights: dict[str, Any] = field(default_factory=dict)


class Trainer:
    def __init__(
        self,
        method: Method,
        model: Backbone,
        benchmark: Benchmark,
        seed: int,
        new_optimizer: NewOptimizer | None = None,
    ) -> None:
        self.method, self.model, self.benchmark, self.seed = method, model, benchmark, seed
        self.settings, self.loader = model.settings, Loader(benchmark, model)
        self.loader.refuses_test = True
        self.new_optimizer = new_optimizer
        self.stream: Stream | None = None
        if self.settings.online:
            self.stream = make_stream(benchmark, self.settings, seed, method.merges_tasks)
            windows = enumerate(self.stream.windows, start=1)
            self.tasks = [Task(f"window {number}", list(ids), 1) for number, ids in windows]
        else:
            self.tasks = plan_tasks(benchmark, self.settings, method.merges_tasks)
        self.tasks_done, self.has_begun, self.progress = 0, False, Progress()
        attach(method, model)
        model.to(self.settings.device)
        if method.is_frozen:
            self.tasks = [task._replace(epochs=0) for task in self.tasks]
        else:
            require_trainable(model)
        if method.stops_after_task_1:
            self.tasks = only_task_1(self.tasks, len(benchmark.tasks[0].ids["train"]))
        method.examples = list(benchmark.dataset.examples)  # a copy, which the method may change
        method.load, method.batches = self.loader.load, self.loader.batches

    def train(self, observer: Observer) -> None:
        """Trains the remaining tasks. A resumed run starts in the middle."""
        while self.tasks_done < len(self.tasks):
            with guarding(self.model):
                if not self.has_begun:
                    self.begin_task()
                while self.progress.epochs_done < self.chosen.epochs:
                    self.train_epoch(observer)
                    observer.after_epoch()
                self.end_task()
            observer.after_task()

    def begin_task(self) -> None:
        self._reseed("begin")
        task = self.tasks[self.tasks_done]
        self.loader.was_read[:] = False
        self._set_current(task)
        with guarding(self.model):
            chosen = self.method.begin_task(task)  # for most methods, the task itself
        if not isinstance(chosen, Task) or not len(chosen.ids):
            raise InputError("begin_task must return a Task with at least one example.")
        self.chosen = chosen._replace(ids=[int(id) for id in chosen.ids])
        self._set_current(self.chosen)
        self.has_begun = True
        # Online, the optimiser and its rate carry on from one window to the next.
        self.progress = Progress(steps=self.progress.steps if self.stream else 0)
        if self.chosen.epochs:
            require_trainable(self.model)
            if not self.progress.steps:
                self.optimizer = make_optimizer(self.model, self.new_optimizer)

    @property
    def follows_stream(self) -> bool:
        """Not if the method chose other examples or epochs than the window's, as GDumb does."""
        window = self.stream.windows[self.tasks_done] if self.stream else None
        return self.chosen.ids == window and self.chosen.epochs == 1

    def train_epoch(self, observer: Observer) -> None:
        epoch, epochs = self.progress.epochs_done, self.chosen.epochs
        self._reseed("epoch", epoch)
        self.model.train()
        self.model.task_progress = epoch / epochs
        into_batches = self.loader.in_order if self.follows_stream else self.loader.shuffled
        batches = into_batches(self.chosen.ids)
        for done, ids in enumerate(batches):
            loss = self.train_step(ids, (epoch + done / len(batches)) / epochs)
            observer.after_step(loss, (epoch + (done + 1) / len(batches)) / epochs)
        self.progress.epochs_done += 1
        if self.settings.checkpoint == "best":
            self._keep_if_best()

    def train_step(self, ids: list[int], share_done: float) -> float:
        if self.stream:
            share_done = self.model.task_progress = (self.tasks_done + share_done) / len(self.tasks)
        self.progress.examples += len(ids)
        factor = self.settings.learning_rate_factor(self.progress.steps, share_done)
        for group in self.optimizer.param_groups:
            group["lr"] = factor * group["initial_lr"]
        self.optimizer.zero_grad()
        batch = self.method.make_batch(ids)
        with in_precision(self.settings):
            loss = self.method.step(batch, lambda: update(self.optimizer, self.settings))
        require_returned("step", loss, Tensor)
        require_finite("The loss is", loss)
        self.progress.steps += 1
        return loss.item()

    def end_task(self) -> None:
        if self.progress.best_weights:
            self.model.load_state_dict(self.progress.best_weights)
        self._reseed("end")
        self.method.end_task(self.tasks[self.tasks_done])  # refills the buffer, estimates Ω
        self.tasks_done, self.has_begun = self.tasks_done + 1, False

    def _reseed(self, phase: str, epoch: int = 0) -> None:
        reseed(self.seed, phase, self.tasks_done, epoch, self.settings.device)

    def _set_current(self, task: Task) -> None:
        """So that a batch can tell which of its rows are replayed."""
        self.loader.is_current[:] = False
        self.loader.is_current[task.ids] = True

    def _keep_if_best(self) -> None:
        tasks = self.benchmark.tasks
        tasks = tasks if self.method.merges_tasks else [tasks[self.tasks_done]]
        ids = sorted({id for task in tasks for id in task.ids["val"]})
        accuracy = float(predict(self.model, self.benchmark, ids).correct.mean())
        if accuracy > self.progress.best_accuracy:
            self.progress.best_accuracy = accuracy
            self.progress.best_weights = deepcopy(self.model.state_dict())


def only_task_1(tasks: list[Task], size: int) -> list[Task]:
    """Gives no epochs to a task or window that begins after the first `size` examples."""
    starts = accumulate((len(task.ids) for task in tasks), initial=0)
    pairs = zip(tasks, starts, strict=False)
    return [task if start < size else task._replace(epochs=0) for task, start in pairs]


def plan_tasks(benchmark: Benchmark, settings: Settings, merged: bool) -> list[Task]:
    plans = [(task.name, list(task.ids["train"])) for task in benchmark.tasks]
    if merged:
        plans = [("all tasks", sorted({id for _, ids in plans for id in ids}))]
    steps_per_pass = sum(batch_count(len(ids), settings.batch_size) for _, ids in plans)
    epochs = max(settings.epochs, math.ceil(settings.min_steps / steps_per_pass))
    if settings.max_steps:
        epochs = min(epochs, max(1, settings.max_steps // steps_per_pass))
    first = (settings.joint_epochs if merged else settings.first_task_epochs) or epochs
    return [Task(*plan, epochs if number else first) for number, plan in enumerate(plans)]
