"""A finished run: its record, and the checkpoints beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from crec_lab.benchmark import Benchmark
from crec_lab.data.vocabulary import Vocabulary
from crec_lab.errors import InputError
from crec_lab.lab.migrations import upgrade_checkpoint, upgrade_run
from crec_lab.lab.runs.checkpoints import load_checkpoint
from crec_lab.lab.runs.rebuilding import checked_model
from crec_lab.lab.runs.record import Caveat, CodeRecord, DataRecord
from crec_lab.lab.runs.repeating import call_for
from crec_lab.lab.support.places import PathLike, user_path
from crec_lab.lab.support.records import damaged, read_record, write_record
from crec_lab.metrics import METRICS, anytime_accuracy, last_accuracy, summarize, worst_old_accuracy
from crec_lab.models.backbone import Backbone

FORMAT_VERSION = 5
RECORD = "run.json"


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """One method, trained with one seed: its results, and its model after each task.

    Stage 0 is the untrained model, and stage i follows task i. A joint run has only one stage after
    stage 0. Online, stage i is where task i would end without blur. `accuracy` is an array (stages,
    tasks) in percent. `method` is the run's name in tables. docs/python.md lists its other
    attributes.
    """

    name: str  # the method's, or the one that the user chose
    shown: dict[str, Any]  # the options and settings that follow the name
    seed: int
    options: dict[str, Any]  # the method's
    defaults: dict[str, Any]  # what those would have been, had nobody set them
    settings: dict[str, Any]
    tuned: list[str]  # the options and settings of which other values were tried too
    val_accuracy: float  # LA on val, by which those are chosen; otherwise NaN
    data: DataRecord
    tasks: list[str]
    sizes: list[int]  # evaluated expressions in each task
    joint: bool
    stages: list[dict[str, Any]]  # what was measured at each
    history: list[dict[str, Any]]  # loss and sampled accuracy within the tasks
    seconds: float
    caveats: dict[Caveat, str]  # about its training
    trained_at: float  # in seconds since 1970
    versions: dict[str, str]  # of the lab, Python and torch
    code_version: str
    code: CodeRecord
    stage_hashes: list[str]  # the SHA-256 of each stage's file
    folder: Path
    tuned_to_edge: str = ""  # such as "lowest strength", once it has been chosen among its trials

    def __repr__(self) -> str:
        score = self.metrics()["LA"]
        return f"<Run: {self.method}, seed {self.seed}, {self.data['name']}, LA {score:.1f}>"

    @property
    def method(self) -> str:
        """The run's name in tables and figures, such as "dmm(capacity=80)"."""
        return label(self.name, self.shown)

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

    def metrics(self, definition: str = "paper") -> dict[str, float]:
        """Returns a dict of LA, LA_macro, AA, FWT and BWT in percent.

        An online run also has anytime and worst_old.
        `definition` is "paper", or "gem" for that of Lopez-Paz and Ranzato (2017).
        """
        untrained, accuracy = self.accuracy[0], self.accuracy[1:]
        if self.joint:
            found = dict.fromkeys(METRICS, np.nan) | {"LA": last_accuracy(accuracy, self.sizes)}
        else:
            found = summarize(accuracy, untrained, self.sizes, definition)
        found["LA_macro"] = float(accuracy[-1].mean())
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

        "model" holds the weights, and "method" the method's attributes. "ids", "images",
        "choice" and "correct" are arrays with a row for each evaluated example.
        """
        if not -len(self.stages) <= stage < len(self.stages):
            raise InputError(f"This run has stages 0 to {len(self.stages) - 1}, not {stage}.")
        file = stage_file(self.folder, stage % len(self.stages))
        return upgrade_checkpoint(load_checkpoint(file, sha256=self.stage_hashes[stage]))

    def model(self, stage: int = -1, benchmark: Benchmark | None = None) -> Backbone:
        """Returns the model at a `stage`, by default the last, on the CPU and in evaluation mode.

        It is refused if it would not give the answers that were measured. If it needs your own
        classes, that check reads the run's data, so pass the `benchmark` if its files have moved.
        """
        return checked_model(self, stage, benchmark)

    def call(self) -> str:
        """Returns, as text, the Python that trains this run again."""
        keywords = {"name": self.method, "seed": self.seed} | self.settings
        return call_for(self.code, self.data, self.options, keywords)


def label(name: str, details: Mapping[str, Any]) -> str:
    """As in "dmm(capacity=80)" or "mas tuned (person last)". Nothing reads a label back."""
    words = {key: key for key in ("tuned", "online") if details.get(key) is True}
    if "task_order" in details:
        words["task_order"] = f"({details['task_order']})"
    listed = ", ".join(f"{key}={value}" for key, value in details.items() if key not in words)
    return " ".join([name + (f"({listed})" if listed else ""), *words.values()])


def stage_file(folder: Path, stage: int) -> Path:
    return folder / f"stage-{stage}.safetensors"


def save_run(run: Run) -> None:
    record = {f.name: getattr(run, f.name) for f in fields(run) if f.name != "folder"}
    write_record(run.folder / RECORD, {"method": run.method} | record, FORMAT_VERSION)


def read_run(folder: Path) -> Run:
    record = read_record(folder / RECORD, FORMAT_VERSION)
    try:
        record = upgrade_run(record, folder)
        del record["method"]  # it is there for people who read the file
        return Run(**record, folder=folder)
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
