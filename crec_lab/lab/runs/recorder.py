"""Watches the trainer: measures the run, and saves enough to carry on after a kill."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from crec_lab.evaluation import percent_by_task, predict
from crec_lab.lab.runs.checkpoints import load_checkpoint, save_checkpoint
from crec_lab.lab.runs.measures import measure_stage
from crec_lab.lab.runs.record import Caveat
from crec_lab.lab.runs.run import stage_file
from crec_lab.lab.runs.state import learned_by
from crec_lab.lab.support.files import file_hash
from crec_lab.methods.method import overrides
from crec_lab.models.guard import require_finite
from crec_lab.seeds import isolated
from crec_lab.trainer import Observer, Trainer

RESUME_FILE = "resume.safetensors"
PROGRESS_FILE = "progress.json"  # read by whoever shows progress, perhaps in another process
SECONDS_BETWEEN_SAVES, SECONDS_BETWEEN_REPORTS = 3.0, 0.5
# Forgetting starts in a task's first steps, so the early probes lie close together.
PROBE_POINTS = (1 / 32, 1 / 8, 1 / 4, 1 / 2, 1)
PROBE_SIZE = 150  # expressions of each task
EXPLOSION = 100  # a loss this many times the first step's, or 1 if that is more
STANDSTILL = 1e-6  # no weight has moved further than this

OnStep = Callable[[int, str, float], object]  # the run's step from 1, the task's name, the loss


@dataclass
class TrainingLog:
    stages: list[dict[str, Any]] = field(default_factory=list)
    hashes: list[str] = field(default_factory=list)  # of the stages' files
    history: list[dict[str, Any]] = field(default_factory=list)
    first_loss: float | None = None
    highest_loss: float = 0.0
    probes_done: int = 0  # in this task
    losses: list[float] = field(default_factory=list)  # since the last probe
    looked_ahead: bool = False  # in an online stream


class RunRecorder(Observer):
    def __init__(
        self, folder: Path, trainer: Trainer, on_step: OnStep | None, first_task: Path | None
    ) -> None:
        self.folder, self.trainer, self.on_step = folder, trainer, on_step
        self.first_task = first_task  # where to keep it, if other runs could use it
        self.evaluated = [task.ids[trainer.settings.split] for task in trainer.benchmark.tasks]
        self.log = TrainingLog()
        self.started_at = self.saved_at = self.reported_at = monotonic()

    @property
    def seconds(self) -> float:
        return monotonic() - self.started_at

    @property
    def is_time_to_save(self) -> bool:
        return monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES

    @property
    def probed(self) -> list[list[int]]:
        return [ids[:PROBE_SIZE] for ids in self.evaluated]

    def before_training(self) -> None:
        self._record_stage(steps=0, own_ids=[])
        self._probe(0.0)

    def after_step(self, loss: float, progress: float) -> None:
        log, trainer = self.log, self.trainer
        log.losses.append(loss)
        log.first_loss = abs(loss) if log.first_loss is None else log.first_loss
        log.highest_loss = max(log.highest_loss, abs(loss))
        self._measure_within_task(progress)
        if self.on_step:
            with isolated(0, trainer.settings.device):  # watching a run must not change it
                self.on_step(self._steps_so_far(), trainer.tasks[trainer.tasks_done].name, loss)
        if monotonic() - self.reported_at >= SECONDS_BETWEEN_REPORTS:
            share = (trainer.tasks_done + progress) / len(trainer.tasks)
            report = {"share": share, "history": log.history}
            (self.folder / PROGRESS_FILE).write_text(json.dumps(report))
            self.reported_at = monotonic()

    def after_epoch(self) -> None:
        trainer = self.trainer
        is_last = trainer.progress.epochs_done == trainer.chosen.epochs
        if self.first_task and is_last and not trainer.tasks_done:
            shared = {"method": {}, "file": self.first_task.name}
            save_checkpoint(self.first_task, self._within_task() | shared)
        if self.is_time_to_save:
            self._save(self._within_task() | {"optimizer": trainer.optimizer.state_dict()})

    def after_task(self) -> None:
        trainer = self.trainer
        # The benchmark says what the task's own are: a method may have added to the task's list.
        tasks = trainer.benchmark.tasks
        tasks = tasks if trainer.method.merges_tasks else [tasks[trainer.tasks_done - 1]]
        self._record_stage(trainer.progress.steps, [id for t in tasks for id in t.ids["train"]])
        if not trainer.progress.steps:
            self._probe(float(trainer.tasks_done))
        self.log.probes_done = 0
        self._save(self._so_far())  # between tasks, the stage's own file has the rest

    def caveats(self) -> dict[Caveat, str]:
        first, highest, method = (
            self.log.first_loss or 0,
            self.log.highest_loss,
            self.trainer.method,
        )
        found: dict[Caveat, str] = {}
        if highest > EXPLOSION * max(first, 1):
            found["exploded"] = f"the loss exploded, from {first:.2g} to {highest:.2g}."
        untrained = load_checkpoint(stage_file(self.folder, 0))["model"]
        now = self.trainer.model.named_parameters()
        stood = (p.cpu().allclose(untrained[name], rtol=0, atol=STANDSTILL) for name, p in now)
        if self._steps_so_far() and all(stood):
            found["stood_still"] = (
                "no weight moved. Raise learning_rate or gradient_clip, or check that your "
                "step calls update()."
            )
        if (
            overrides(method, "end_task")
            and len(self.trainer.tasks) == 1
            and not method.merges_tasks
        ):
            found["one_task"] = (
                "has one task, so nothing old to replay or protect. Give it several "
                "tasks, or several windows with online=True (--online)."
            )
        if self.log.looked_ahead:
            found["looked_ahead"] = (
                "takes a window's examples before their time, so it is measured at window ends."
            )
        return found

    def _measure_within_task(self, progress: float) -> None:
        due = sum(progress >= point for point in PROBE_POINTS)
        if due > self.log.probes_done:
            self._probe(self.trainer.tasks_done + progress)
            self.log.probes_done = due

    def _steps_so_far(self) -> int:
        return self.trainer.progress.steps + sum(stage["steps"] for stage in self.log.stages)

    def _record_stage(self, steps: int, own_ids: list[int]) -> None:
        for name, parameter in self.trainer.model.named_parameters():
            require_finite(f"The weights {name} are", parameter)
        measures, answers = measure_stage(self.trainer, self.evaluated, own_ids)
        stage = len(self.log.stages)
        beside = stage_file(self.folder, stage - 1) if stage else None
        content = learned_by(self.trainer.method) | answers
        save_checkpoint(stage_file(self.folder, stage), content, beside)
        self.log.hashes.append(file_hash(stage_file(self.folder, stage)))
        self.log.stages.append(measures | {"steps": steps})

    def _probe(self, position: float) -> None:
        probed, losses = self.probed, self.log.losses
        found = predict(self.trainer.model, self.trainer.benchmark, np.concatenate(probed))
        accuracy = percent_by_task(found.correct, probed).tolist()
        loss = float(np.mean(losses)) if losses else None
        self.log.history.append({"position": position, "loss": loss, "accuracy": accuracy})
        losses.clear()

    def _so_far(self) -> dict[str, Any]:
        return {"entries": vars(self.log), "seconds": self.seconds}

    def _within_task(self) -> dict[str, Any]:
        trainer = self.trainer
        standing = {"progress": vars(trainer.progress), "was_read": trainer.loader.was_read}
        return self._so_far() | learned_by(trainer.method) | standing

    def _save(self, content: dict[str, Any]) -> None:
        latest = stage_file(self.folder, len(self.log.stages) - 1)
        save_checkpoint(self.folder / RESUME_FILE, content, latest)
        self.saved_at = monotonic()
