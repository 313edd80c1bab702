"""The one training loop, which every method shares."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy

import torch

from crec_lab._support.errors import InputError
from crec_lab._support.seeds import reseed
from crec_lab.batching.batch import Batch
from crec_lab.batching.loader import Loader
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.evaluation import predict
from crec_lab.methods.method import Method, Task
from crec_lab.models.backbone import Backbone
from crec_lab.runs.journal import Journal


def plan_tasks(
    benchmark: Benchmark, settings: Settings, merged: bool
) -> list[tuple[Task, list[int]]]:
    """Each task to train on, with its validation examples."""
    splits = benchmark.tasks
    if merged:
        train, val = (sorted(id for task in splits for id in task.ids[s]) for s in ("train", "val"))
        return [(Task("all tasks", train, settings.joint_epochs or settings.epochs), val)]
    epochs = [settings.first_task_epochs or settings.epochs] + [settings.epochs] * len(splits)
    return [
        (Task(task.name, list(task.ids["train"]), epochs[number]), task.ids["val"])
        for number, task in enumerate(splits)
    ]


class Trainer:
    def __init__(self, method: Method, model: Backbone, journal: Journal, seed: int) -> None:
        self.method, self.model, self.journal, self.seed = method, model, journal, seed
        self.loader: Loader = journal.loader
        self.settings: Settings = journal.settings
        method.model, method.examples = model, self.loader.benchmark.dataset.examples
        method.load, method.batches = self.load, self.batches

    def load(self, *groups: Sequence[int]) -> Batch:
        if not any(map(len, groups)):
            raise InputError("load() got no ids. During the first task a buffer is still empty.")
        batch = self.loader.training_batch(*groups)
        self.journal.note_reading(batch.ids.tolist())
        return batch

    def batches(self, ids: Sequence[int]) -> Iterator[Batch]:
        return map(self.load, self.loader.shuffled(ids, self.settings.batch_size))

    def train(self) -> None:
        tasks = plan_tasks(self.loader.benchmark, self.settings, self.method.merges_tasks)
        self.journal.begin(len(tasks))
        for number in range(self.journal.tasks_done, len(tasks)):
            task, validation = tasks[number]
            if self.journal.current is None:
                reseed(self.seed, "begin", number)
                self.journal.begin_task(self.method.begin_task(task))
            self.train_task(number, validation)
            reseed(self.seed, "end", number)
            self.method.end_task(task)
            self.journal.end_task(task)

    def train_task(self, number: int, validation: list[int]) -> None:
        now, settings = self.journal.current, self.settings
        assert now is not None
        parameters = list(self.model.parameters())
        betas = (settings.adam_beta1, settings.adam_beta2)
        optimizer = torch.optim.Adam(parameters, betas=betas, fused=True)
        if now.optimizer:
            optimizer.load_state_dict(now.optimizer)

        def update() -> None:
            torch.nn.utils.clip_grad_value_(parameters, settings.gradient_clip, foreach=True)
            optimizer.step()

        for epoch in range(now.epochs_done, now.epochs):
            reseed(self.seed, "epoch", number, epoch)
            self.model.train().task_progress = epoch / now.epochs
            batches = self.loader.shuffled(now.ids, settings.batch_size)
            for position, ids in enumerate(batches):
                progress = (epoch + position / len(batches)) / now.epochs
                optimizer.param_groups[0]["lr"] = settings.learning_rate_at(now.steps, progress)
                for parameter in parameters:
                    parameter.grad = None
                loss = self.step(ids, update)
                self.journal.end_step(loss, (epoch + (position + 1) / len(batches)) / now.epochs)
            if settings.checkpoint == "best":
                accuracy = float(predict(self.model, self.loader, validation).correct.mean())
                if accuracy > now.best_accuracy:
                    now.best_accuracy = accuracy
                    now.best_weights = deepcopy(self.model.state_dict())
            self.journal.end_epoch(optimizer)
        if now.best_weights:
            self.model.load_state_dict(now.best_weights)

    def step(self, ids: list[int], update: Callable[[], None]) -> float:
        batch = self.method.make_batch(ids)
        halved = self.settings.precision == "bfloat16"
        # Cached casts made during a pass without gradients would cut those weights off.
        with torch.autocast(self.settings.device, torch.bfloat16, halved, cache_enabled=False):
            loss = self.method.step(batch, update).detach()
        if not loss.isfinite():
            raise InputError(
                f"The loss became {loss.item()}. Lower the learning rate or the penalty's "
                "strength, or check your method's loss."
            )
        return loss.item()
