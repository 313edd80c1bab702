"""A finished run: its record, and the checkpoints beside it."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crec_lab._support.errors import InputError
from crec_lab._support.files import PathLike, damaged, read_record, write_record
from crec_lab.config import Settings
from crec_lab.metrics import last_accuracy, summarize
from crec_lab.models import BACKBONES
from crec_lab.models.backbone import Backbone, Shapes
from crec_lab.runs.checkpoints import load_checkpoint

FORMAT_VERSION = 1
RECORD = "run.json"


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """Accuracies are in percent. Stage 0 is the untrained model, stage i follows task i.

    A joint run has one stage after stage 0.
    """

    method: str
    seed: int
    options: dict[str, Any]  # the method's
    settings: dict[str, Any]
    data: dict[str, Any]  # name, source, fingerprint, caveats, vocabulary and shapes
    tasks: list[str]
    sizes: list[int]  # evaluated expressions in each task
    joint: bool
    stages: list[dict[str, Any]]  # accuracy, module_weights, steps and old_examples_read
    history: list[dict[str, Any]]  # loss and sampled accuracy within the tasks
    seconds: float
    code_version: str
    folder: Path = field(default=Path())

    def __repr__(self) -> str:
        score = self.metrics()["LA"]
        return f"<Run: {self.method}, seed {self.seed}, {self.data['name']}, LA {score:.1f}>"

    @property
    def accuracy(self) -> np.ndarray:
        """Shape (stages, tasks), the untrained row first."""
        return np.array([stage["accuracy"] for stage in self.stages])

    def metrics(self, definition: str = "paper") -> dict[str, float]:
        untrained, accuracy = self.accuracy[0], self.accuracy[1:]
        if self.joint:
            undefined = dict.fromkeys(["AA", "FWT", "BWT"], float("nan"))
            return {"LA": last_accuracy(accuracy, self.sizes)} | undefined
        return summarize(accuracy, untrained, self.sizes, definition)

    def checkpoint(self, stage: int = -1) -> dict[str, Any]:
        """The model's weights, the method's attributes and the predictions at that stage."""
        if not -len(self.stages) <= stage < len(self.stages):
            raise InputError(f"This run has stages 0 to {len(self.stages) - 1}, not {stage}.")
        return load_checkpoint(stage_file(self.folder, stage % len(self.stages)))

    def model(self, stage: int = -1) -> Backbone:
        """The model at that stage, on the CPU and in evaluation mode."""
        settings = Settings(**self.settings)
        with torch.random.fork_rng(devices=[]):
            model = BACKBONES[settings.backbone](Shapes(**self.data["shapes"]), settings)
        model.load_state_dict(self.checkpoint(stage)["model"])
        return model.eval()


def stage_file(folder: Path, stage: int) -> Path:
    return folder / f"stage-{stage}.safetensors"


def save_run(run: Run) -> None:
    record = {f.name: getattr(run, f.name) for f in fields(run) if f.name != "folder"}
    write_record(run.folder / RECORD, record, FORMAT_VERSION)


def read_run(folder: Path) -> Run:
    try:
        return Run(**read_record(folder / RECORD, FORMAT_VERSION), folder=folder)
    except TypeError as error:
        raise damaged(folder / RECORD) from error


def load_runs(folder: PathLike) -> list[Run]:
    """Every finished run in or below the folder. Nothing in the files is executed."""
    records = sorted(Path(folder).expanduser().resolve().rglob(RECORD))
    if not records:
        raise InputError(f"No finished runs in {folder}. Give the folder that `compare` wrote.")
    return [read_run(record.parent) for record in records]
