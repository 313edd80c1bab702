"""Records a run as it trains, and saves enough to carry on after a kill."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crec_lab._support.errors import InputError
from crec_lab.batching.loader import Loader
from crec_lab.config import Settings
from crec_lab.evaluation import predict
from crec_lab.methods.method import Method, Task, state_of
from crec_lab.models.backbone import Backbone
from crec_lab.runs.checkpoints import load_checkpoint, save_checkpoint
from crec_lab.runs.run import stage_file

RESUME_FILE = "resume.safetensors"
PROGRESS_FILE = "progress.json"  # read by whoever shows progress, perhaps in another process
SECONDS_BETWEEN_SAVES, SECONDS_BETWEEN_REPORTS = 3.0, 0.5
# Forgetting starts in a task's first steps, so the early probes lie close together.
PROBE_POINTS = (1 / 32, 1 / 8, 1 / 4, 1 / 2, 1)
PROBE_SIZE = 150  # expressions of each task


@dataclass
class TaskInProgress:
    ids: list[int]
    epochs: int
    epochs_done: int = 0
    steps: int = 0
    probes_done: int = 0
    losses: list[float] = field(default_factory=list)  # since the last probe
    optimizer: dict[str, Any] = field(default_factory=dict)
    best_accuracy: float = -1.0
    best_weights: dict[str, Any] = field(default_factory=dict)


class Journal:
    def __init__(
        self,
        folder: Path,
        method: Method,
        model: Backbone,
        loader: Loader,
        settings: Settings,
    ) -> None:
        self.folder, self.method, self.model = folder, method, model
        self.loader, self.settings = loader, settings
        self.evaluated = [task.ids[settings.split] for task in loader.benchmark.tasks]
        self.probed = [ids[:PROBE_SIZE] for ids in self.evaluated]
        self.stages: list[dict[str, Any]] = []
        self.history: list[dict[str, Any]] = []
        self.current: TaskInProgress | None = None
        self.was_read = np.zeros(len(loader.benchmark.targets), dtype=bool)  # during this task
        self.started_at = self.saved_at = self.reported_at = time.monotonic()

    @property
    def tasks_done(self) -> int:
        return len(self.stages) - 1

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started_at

    def begin(self, task_count: int) -> None:
        self.task_count = task_count
        if (self.folder / RESUME_FILE).exists():
            self._resume()
        else:
            self._record_stage(steps=0, old_examples_read=0)
            self._probe(0.0, loss=None)

    def begin_task(self, task: Task) -> None:
        if not isinstance(task, Task) or not len(task.ids):
            raise InputError("begin_task must return a Task with at least one example.")
        self.current = TaskInProgress([int(id) for id in task.ids], task.epochs)

    def note_reading(self, ids: Sequence[int]) -> None:
        self.was_read[ids] = True

    def end_step(self, loss: float, progress: float) -> None:
        now = self.current
        assert now is not None
        now.steps += 1
        now.losses.append(loss)
        if (due := sum(progress >= point for point in PROBE_POINTS)) > now.probes_done:
            self._probe(self.tasks_done + progress, float(np.mean(now.losses)))
            now.probes_done, now.losses = due, []
        if time.monotonic() - self.reported_at >= SECONDS_BETWEEN_REPORTS:
            report = {
                "share": (self.tasks_done + progress) / self.task_count,
                "history": self.history,
            }
            (self.folder / PROGRESS_FILE).write_text(json.dumps(report))
            self.reported_at = time.monotonic()

    def end_epoch(self, optimizer: torch.optim.Optimizer) -> None:
        assert self.current is not None
        self.current.epochs_done += 1
        if time.monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES:
            self.current.optimizer = optimizer.state_dict()
            self._save()

    def end_task(self, task: Task) -> None:
        assert self.current is not None
        self.was_read[task.ids] = False
        self._record_stage(steps=self.current.steps, old_examples_read=int(self.was_read.sum()))
        self.was_read[:] = False
        self.current = None
        self._save()

    def _record_stage(self, **counts: int) -> None:
        ids = np.concatenate(self.evaluated)
        choice, correct, weights = predict(self.model, self.loader, ids)
        content = {"ids": ids, "choice": choice, "correct": correct}
        save_checkpoint(stage_file(self.folder, len(self.stages)), self._learned() | content)
        accuracy = _by_task(correct, self.evaluated)
        mean_weights = weights.sum(axis=0) / max(1, weights.sum())  # over the answered examples
        self.stages.append(
            {"accuracy": accuracy, "module_weights": mean_weights.tolist(), **counts}
        )

    def _probe(self, position: float, loss: float | None) -> None:
        correct = predict(self.model, self.loader, np.concatenate(self.probed)).correct
        accuracy = _by_task(correct, self.probed)
        self.history.append({"position": position, "loss": loss, "accuracy": accuracy})

    def _learned(self) -> dict[str, Any]:
        return {"model": self.model.state_dict(), "method": state_of(self.method)}

    def _save(self) -> None:
        progress = {
            "stages": self.stages,
            "history": self.history,
            "current": self.current and vars(self.current),
            "was_read": self.was_read,
            "seconds": self.seconds,
        }
        save_checkpoint(self.folder / RESUME_FILE, self._learned() | progress)
        self.saved_at = time.monotonic()

    def _resume(self) -> None:
        saved = load_checkpoint(self.folder / RESUME_FILE, self.settings.device)
        self.model.load_state_dict(saved["model"])
        vars(self.method).update(saved["method"])
        self.stages, self.history, self.was_read = (
            saved["stages"],
            saved["history"],
            saved["was_read"],
        )
        self.current = saved["current"] and TaskInProgress(**saved["current"])
        self.started_at -= saved["seconds"]


def _by_task(correct: np.ndarray, tasks: list[list[int]]) -> list[float]:
    cuts = np.cumsum([len(ids) for ids in tasks])[:-1]
    return [100 * float(part.mean()) for part in np.split(correct, cuts)]
