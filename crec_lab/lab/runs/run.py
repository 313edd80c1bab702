"""A finished run: its record, and the checkpoints beside it."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from crec_lab.benchmark import Benchmark
from crec_lab.data.vocabulary import Vocabulary
from crec_lab.errors import InputError
from crec_lab.lab.migrations import upgrade_checkpoint, upgrade_run
from crec_lab.lab.runs.checkpoints import load_checkpoint
from crec_lab.lab.runs.rebuilding import checked_model
from crec_lab.lab.support.files import write_whole
from crec_lab.lab.support.places import PathLike, user_path
from crec_lab.lab.support.records import damaged, read_record, write_record
from crec_lab.metrics import METRICS, anytime_accuracy, last_accuracy, summarize, worst_old_accuracy
from crec_lab.models.backbone import Backbone

FORMAT_VERSION = 4
RECORD = "run.json"
LAST_ASKED = "last-asked.json"  # a time, since a copy of the folder loses the files' own


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """One method, trained with one seed: its results, and its model after each task.

    Stage 0 is the untrained model, and stage i follows task i. A joint run has only one stage after
    stage 0. Online, stage i is where task i would end without blur. `accuracy` is an array (stages,
    tasks) in percent. Its other attributes are `online`, `vocabulary`, `folder` and the fields of
    run.json, which docs/sweeps.md lists.
    """

    method: str
    seed: int
    options: dict[str, Any]  # the method's
    settings: dict[str, Any]
    data: dict[str, Any]  # what it was trained on; docs/sweeps.md lists it
    tasks: list[str]
    sizes: list[int]  # evaluated expressions in each task
    joint: bool
    stages: list[dict[str, Any]]  # what was measured at each; docs/sweeps.md lists it
    history: list[dict[str, Any]]  # loss and sampled accuracy within the tasks
    seconds: float
    code_version: str
    folder: Path = field(default=Path())
    code: dict[str, Any] = field(default_factory=dict)  # the user's: digests and names

    def __repr__(self) -> str:
        score = self.metrics()["LA"]
        return f"<Run: {self.method}, seed {self.seed}, {self.data['name']}, LA {score:.1f}>"

    @property
    def accuracy(self) -> np.ndarray:
        """An array (stages, tasks) of accuracies in percent, with the untrained row first."""
        return np.array([stage["accuracy"] for stage in self.stages])

    @property
    def vocabulary(self) -> Vocabulary:
        """The words that the run's model knows, with their numbers."""
        saved = self.data["vocabulary"]
        return Vocabulary(tuple(saved["words"]), saved["max_tokens"], saved["any_script"])

    @property
    def online(self) -> bool:
        """Whether the run made one pass over a stream without task boundaries."""
        return self.settings["online"]

    @property
    def recency(self) -> tuple[bool, float]:
        """A key that sorts runs by when they were last asked for, the oldest first."""
        with suppress(OSError, ValueError):
            return True, float((self.folder / LAST_ASKED).read_bytes())
        record = self.folder / RECORD
        return False, record.stat().st_mtime if record.exists() else 0.0

    def metrics(self, definition: str = "paper") -> dict[str, float]:
        """Returns a dict with LA, AA, FWT and BWT in percent; online, also anytime and worst_old.

        `definition` is "paper", or "gem" for that of Lopez-Paz and Ranzato (2017).
        """
        untrained, accuracy = self.accuracy[0], self.accuracy[1:]
        if self.joint:
            found = dict.fromkeys(METRICS, np.nan) | {"LA": last_accuracy(accuracy, self.sizes)}
        else:
            found = summarize(accuracy, untrained, self.sizes, definition)
        if self.online:
            probes = [probe["accuracy"] for probe in self.history]
            examples = [probe.get("examples", 0) for probe in self.history]
            trained = [probe["position"] for probe in self.history]
            found["anytime"] = anytime_accuracy(probes, examples, self.sizes)
            found["worst_old"] = np.nan if self.joint else worst_old_accuracy(probes, trained)
        return found

    def pooled(self, name: str) -> float:
        """Returns the last stage's percentage of that `name`, over all tasks together."""
        return last_accuracy([self.stages[-1][name]], self.sizes)

    def checkpoint(self, stage: int = -1) -> dict[str, Any]:
        """Returns a dict of what was saved at a `stage`, by default the last.

        "model" holds the weights, and "method" the method's attributes. "ids", "choice" and
        "correct" are arrays with a row for each evaluated example.
        """
        if not -len(self.stages) <= stage < len(self.stages):
            raise InputError(f"This run has stages 0 to {len(self.stages) - 1}, not {stage}.")
        saved = load_checkpoint(stage_file(self.folder, stage % len(self.stages)))
        return upgrade_checkpoint(saved)

    def model(self, stage: int = -1, benchmark: Benchmark | None = None) -> Backbone:
        """Returns the model at a `stage`, by default the last, on the CPU and in evaluation mode.

        It is refused if it would not give the answers that were measured. After a change to your
        code, that check reads the run's data, so pass the `benchmark` if its files have moved.
        """
        return checked_model(self, stage, benchmark)


def stage_file(folder: Path, stage: int) -> Path:
    return folder / f"stage-{stage}.safetensors"


def save_run(run: Run) -> None:
    record = {f.name: getattr(run, f.name) for f in fields(run) if f.name != "folder"}
    note_asked(run.folder)
    write_record(run.folder / RECORD, record, FORMAT_VERSION)


def note_asked(folder: Path) -> None:
    """Of several versions of a method, the one last asked for keeps the name."""
    write_whole(folder / LAST_ASKED, str(time.time()).encode())


def read_run(folder: Path) -> Run:
    record = read_record(folder / RECORD, FORMAT_VERSION)
    try:
        return Run(**upgrade_run(record), folder=folder)
    except (TypeError, KeyError, AttributeError) as error:
        raise damaged(folder / RECORD) from error


def load_runs(folder: PathLike) -> list[Run]:
    """Returns a list of every finished `Run` in or below the `folder`. It runs no saved code."""
    records = filter(_is_ours, sorted(user_path(folder).resolve().rglob(RECORD)))
    if not (runs := [read_run(record.parent) for record in records]):
        raise InputError(f"No finished runs in {folder}. Give the folder that `compare` wrote.")
    return runs


def _is_ours(record: Path) -> bool:
    """Other tools call a file run.json too."""
    if stage_file(record.parent, 0).exists():
        return True
    text = record.read_bytes() if record.is_file() else b""
    return all(key in text for key in (b'"format_version"', b'"stages"', b'"code_version"'))
