"""Watches the trainer: measures the run, and saves enough to carry on after a kill."""

import json
import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from torch.optim import Optimizer

from crec_lab._support.errors import InputError
from crec_lab._support.seeds import isolated
from crec_lab.batching.feed import Feed
from crec_lab.evaluation import predict
from crec_lab.methods.method import Method, Task
from crec_lab.runs.checkpoints import load_checkpoint, save_checkpoint
from crec_lab.runs.first_task import trained_beside
from crec_lab.runs.measures import categories_of, is_wrong_kind, state_bytes
from crec_lab.runs.run import stage_file
from crec_lab.runs.state import modes_of, restore, set_modes, state_of
from crec_lab.trainer import Observer

RESUME_FILE = "resume.safetensors"
PROGRESS_FILE = "progress.json"  # read by whoever shows progress, perhaps in another process
SECONDS_BETWEEN_SAVES, SECONDS_BETWEEN_REPORTS = 3.0, 0.5
# Forgetting starts in a task's first steps, so the early probes lie close together.
PROBE_POINTS = (1 / 32, 1 / 8, 1 / 4, 1 / 2, 1)
PROBE_SIZE = 150  # expressions of each task
EXPLOSION = 100  # a loss this many times the first step's, or 1 if that is more
TAME_IT = "Lower the learning rate or the penalty's strength, or check your method's loss."

OnStep = Callable[[int, str, float], object]  # the run's step from 1, the task's name, the loss


@dataclass
class TaskInProgress:
    epochs_done: int = 0
    steps: int = 0
    probes_done: int = 0
    losses: list[float] = field(default_factory=list)  # since the last probe
    optimizer: dict[str, Any] = field(default_factory=dict)
    best_accuracy: float = -1.0
    best_weights: dict[str, Any] = field(default_factory=dict)


class Journal(Observer):
    def __init__(
        self,
        folder: Path,
        method: Method,
        feed: Feed,
        on_step: OnStep | None,
        first_task: Path | None,
    ) -> None:
        self.folder, self.method, self.feed, self.on_step = folder, method, feed, on_step
        self.first_task = first_task  # where to keep it, if other runs could use it
        self.model, self.settings = method.model, method.model.settings
        self.splits = feed.loader.benchmark.tasks
        self.evaluated = [task.ids[self.settings.split] for task in self.splits]
        self.categories = np.stack([categories_of(feed.loader.benchmark, t) for t in self.splits])
        self.probed = [ids[:PROBE_SIZE] for ids in self.evaluated]
        self.stages: list[dict[str, Any]] = []
        self.history: list[dict[str, Any]] = []
        self.first_loss: float | None = None
        self.highest_loss = 0.0
        self.now = TaskInProgress()
        self.interrupted: dict[str, Any] | None = None  # a save from the middle of a task
        self.started_at = self.saved_at = self.reported_at = monotonic()

    @property
    def tasks_done(self) -> int:
        return len(self.stages) - 1

    @property
    def seconds(self) -> float:
        return monotonic() - self.started_at

    @property
    def caveats(self) -> list[str]:
        if self.highest_loss <= EXPLOSION * max(self.first_loss or 0, 1):
            return []
        return [f"the loss exploded, from {self.first_loss:.2g} to {self.highest_loss:.2g}."]

    def tasks_to_do(self, tasks: list[Task]) -> Iterator[tuple[int, Task]]:
        self.tasks = tasks
        if (self.folder / RESUME_FILE).exists():
            self._resume()
        else:
            self._record_stage()
            self._probe(0.0, loss=None)
        return enumerate(tasks[self.tasks_done :], start=self.tasks_done)

    def epochs_to_do(self, task: Task, optimizer: Optimizer) -> Iterator[int]:
        shared = None if self.tasks_done else self.first_task
        if shared and (file := trained_beside(shared)):
            self._take_over(load_checkpoint(file, self.settings.device))
            return
        if saved := self.interrupted:
            self._restore(saved)
            self.now, self.interrupted = TaskInProgress(**saved["now"]), None
            self.feed.was_read = saved["was_read"]
            optimizer.load_state_dict(self.now.optimizer)
        while self.now.epochs_done < task.epochs:
            yield self.now.epochs_done
            self.now.epochs_done += 1
            if self.settings.checkpoint == "best":
                self._keep_if_best()
            if monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES:
                self.now.optimizer = optimizer.state_dict()
                self._save()
        if self.now.best_weights:
            self.model.load_state_dict(self.now.best_weights)
        if shared:
            trained = {"model": self.model.state_dict(), "steps": self.now.steps}
            save_checkpoint(shared, self._progress() | trained)

    def after_step(self, loss: float, progress: float) -> None:
        if not math.isfinite(loss):
            raise InputError(f"The loss became {loss}. {TAME_IT}")
        now = self.now
        now.steps += 1
        now.losses.append(loss)
        self.first_loss = abs(loss) if self.first_loss is None else self.first_loss
        self.highest_loss = max(self.highest_loss, abs(loss))
        if (due := sum(progress >= point for point in PROBE_POINTS)) > now.probes_done:
            self._probe(self.tasks_done + progress, float(np.mean(now.losses)))
            now.probes_done, now.losses = due, []
        if self.on_step:
            step = now.steps + sum(stage["steps"] for stage in self.stages)
            with isolated(0):  # watching a run must not change it
                self.on_step(step, self.tasks[self.tasks_done].name, loss)
        if monotonic() - self.reported_at >= SECONDS_BETWEEN_REPORTS:
            share = (self.tasks_done + progress) / len(self.tasks)
            report = {"share": share, "history": self.history}
            (self.folder / PROGRESS_FILE).write_text(json.dumps(report))
            self.reported_at = monotonic()

    def after_task(self, task: Task) -> None:
        self.feed.was_read[task.ids] = False
        self._record_stage()
        self.feed.was_read[:] = False
        self.now = TaskInProgress()
        self._save()

    def _keep_if_best(self) -> None:
        ids = self.splits[self.tasks_done].ids["val"]
        if self.method.merges_tasks:
            ids = sorted({id for task in self.splits for id in task.ids["val"]})
        accuracy = float(predict(self.model, self.feed.loader, ids).correct.mean())
        if accuracy > self.now.best_accuracy:
            self.now.best_accuracy = accuracy
            self.now.best_weights = deepcopy(self.model.state_dict())

    def _record_stage(self) -> None:
        for name, parameter in self.model.named_parameters():
            if not parameter.isfinite().all():
                raise InputError(f"The weights {name} are not finite. {TAME_IT}")
        ids = np.concatenate(self.evaluated)
        benchmark, sizes = self.feed.loader.benchmark, [len(ids) for ids in self.evaluated]
        found = predict(self.model, self.feed.loader, ids, self.categories.repeat(sizes, axis=0))
        choice, correct, weights, task_known = found
        content = {"ids": ids, "choice": choice, "correct": correct}
        save_checkpoint(stage_file(self.folder, len(self.stages)), self._learned() | content)
        sums = np.nan_to_num(weights).sum(axis=0)
        mean_weights = (sums / sums.sum()).tolist() if sums.any() else []
        shares = {
            "accuracy": _by_task(correct, self.evaluated),
            "task_known": _by_task(task_known, self.evaluated),
            "wrong_kind": _by_task(is_wrong_kind(benchmark, ids, found), self.evaluated),
        }
        old = np.flatnonzero(self.feed.was_read)
        kept = {"old_examples_read": len(old), "bytes": state_bytes(self.method, benchmark, old)}
        self.stages.append(
            shares | {"module_weights": mean_weights, "steps": self.now.steps} | kept
        )

    def _probe(self, position: float, loss: float | None) -> None:
        correct = predict(self.model, self.feed.loader, np.concatenate(self.probed)).correct
        accuracy = _by_task(correct, self.probed)
        self.history.append({"position": position, "loss": loss, "accuracy": accuracy})

    def _learned(self) -> dict[str, Any]:
        learned = {"model": self.model.state_dict(), "method": state_of(self.method)}
        return learned | {"modes": modes_of(self.model)}

    def _restore(self, learned: dict[str, Any]) -> None:
        self.model.load_state_dict(learned["model"])
        set_modes(self.model, learned["modes"])
        restore(self.method, learned["method"])

    def _progress(self) -> dict[str, Any]:
        return {
            "stages": self.stages,
            "history": self.history,
            "losses": (self.first_loss, self.highest_loss),
            "seconds": self.seconds,
        }

    def _take_progress(self, saved: dict[str, Any]) -> None:
        self.stages, self.history = saved["stages"], saved["history"]
        self.first_loss, self.highest_loss = saved["losses"]
        self.started_at = monotonic() - saved["seconds"]

    def _take_over(self, trained: dict[str, Any]) -> None:
        """Another run's first task, with the steps and seconds that it cost."""
        self._take_progress(trained | {"stages": self.stages})
        self.model.load_state_dict(trained["model"])
        self.now, self.interrupted = TaskInProgress(steps=trained["steps"]), None

    def _save(self) -> None:
        progress = self._progress()
        if self.now.epochs_done:  # between tasks, the stage's own file has the rest
            progress |= self._learned() | {"now": vars(self.now), "was_read": self.feed.was_read}
        save_checkpoint(self.folder / RESUME_FILE, progress)
        self.saved_at = monotonic()

    def _resume(self) -> None:
        """Goes back to the start of the task, so that `begin_task` does again what it did."""
        saved = load_checkpoint(self.folder / RESUME_FILE, self.settings.device)
        self._take_progress(saved)
        self.interrupted = saved if "now" in saved else None
        file = stage_file(self.folder, self.tasks_done)
        self._restore(load_checkpoint(file, self.settings.device))


def _by_task(correct: np.ndarray, tasks: list[list[int]]) -> list[float]:
    cuts = np.cumsum([len(ids) for ids in tasks])[:-1]
    return [100 * float(part.mean()) for part in np.split(correct, cuts)]
