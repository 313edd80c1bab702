"""One method, benchmark, seed and settings: from the request to the saved run."""

import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.lab.backbones import BACKBONES, build_model
from crec_lab.lab.runs.identity import (
    class_fingerprint,
    code_version,
    is_ours,
    is_patched,
    library_fingerprint,
    own_fingerprint,
)
from crec_lab.lab.runs.rebuilding import rebuilt_model, repeats_answers
from crec_lab.lab.runs.recorder import PROGRESS_FILE, RESUME_FILE, OnStep, RunRecorder
from crec_lab.lab.runs.resume import begins_as_finetuning, resume
from crec_lab.lab.runs.run import RECORD, Run, note_asked, read_run, save_run
from crec_lab.lab.runs.stream_recorder import StreamRecorder
from crec_lab.lab.support.digests import digest
from crec_lab.lab.support.files import file_hash, make_once
from crec_lab.lab.support.fingerprints import Fingerprint
from crec_lab.lab.support.machine import require_memory
from crec_lab.lab.support.places import cache_folder, user_path
from crec_lab.lab.support.records import prepared
from crec_lab.lab.support.user_code import reference_to
from crec_lab.methods.method import Method, overrides
from crec_lab.methods.options import options_of
from crec_lab.models.backbone import Backbone, Shapes
from crec_lab.optimizers import NewOptimizer
from crec_lab.seeds import isolated
from crec_lab.trainer import Trainer

MODEL_HOOKS = ("extend_model", "score_bonus")


@dataclass
class Job:
    name: str
    method: Method
    backbone: type[Backbone]
    optimizer: NewOptimizer | None  # the user's own
    benchmark: Benchmark
    content: str  # the benchmark's digest, which all its jobs share
    settings: Settings
    seed: int
    root: Path
    reuse: bool | None = None  # None: only if the code is known to be the same
    on_step: OnStep | None = None

    def __post_init__(self) -> None:
        self.code = self.code_now()  # before any job trains and changes what another reads
        self.classes = [class_fingerprint(c).digest for c in (type(self.method), self.backbone)]

    def code_now(self) -> tuple[str, Fingerprint]:
        return library_fingerprint(), own_fingerprint(self.method, self.backbone, self.optimizer)

    @property
    def reasons_not_to_reuse(self) -> list[str]:
        return self.code[1].reasons_not_to_reuse

    @cached_property
    def conditions(self) -> str:
        """The digest of all but the method, the seed and the user's code."""
        vectors = self.settings.word_vectors and file_hash(user_path(self.settings.word_vectors))
        written = sorted(self.benchmark.dataset.as_written.items())
        return digest(self.code[0], self.content, vectors, written, asdict(self.settings))

    @cached_property
    def first_folder(self) -> Path:
        """The run's folder, whose name has a digest of everything that the numbers depend on."""
        key = digest(self.name, self.code[1].digest, self.conditions)
        safe_name = re.sub(r"[^\w+=-]+", "_", self.name)[:24]  # paths are short on Windows
        return self.root / f"{safe_name}-seed{self.seed}-{key[:12]}"

    @cached_property
    def folder(self) -> Path:
        """A run that is trained again goes beside the earlier ones: name-2, name-3 and so on."""
        first = self.first_folder
        may_reuse = self.reuse or (self.reuse is None and not self.reasons_not_to_reuse)
        is_new = self.root == cache_folder() / "runs" and not (first / RECORD).exists()
        if may_reuse and is_new and (ready := prepared(Path("runs", first.name, RECORD))):
            return ready.parent
        numbers = [other.name.rpartition("-")[2] for other in self.root.glob(f"{first.name}-*")]
        latest = max([first.exists(), *(int(n) for n in numbers if n.isdecimal())])
        number = latest + (
            bool(self.reasons_not_to_reuse) if self.reuse is None else not self.reuse
        )
        return first if number <= 1 else first.with_name(f"{first.name}-{number}")

    @property
    def is_done(self) -> bool:
        return (self.folder / RECORD).exists()

    @property
    def note_on_reuse(self) -> str | None:
        if self.is_done and self.on_step:
            return f"{self.name} is saved already, so on_step is not called. Try reuse=False."
        if self.reuse is None and self.folder != self.first_folder and not self.folder.exists():
            return (
                f"{self.name} is trained again, because its code {self.reasons_not_to_reuse[0]}. "
                "If nothing has changed, reuse=True takes the saved run."
            )
        return None

    def first_task_file(self) -> Path | None:
        """Runs whose files have the same name train the same first task."""
        is_plain = self.backbone in BACKBONES.values() and not (self.optimizer or self.on_step)
        may_share = is_plain and self.reuse is not False and not self.settings.online
        if not (may_share and begins_as_finetuning(self.method)):
            return None
        constants = own_fingerprint(Method(), self.backbone, None).digest
        key = digest(self.conditions, self.seed, constants)[:16]
        return self.folder / f"first-task-{key}.safetensors"

    def finish(self) -> None:
        """Leaves a finished run alone, and carries on with an interrupted one."""
        make_once(self.folder, lambda: self.is_done, self._train_and_save)

    def result(self) -> Run:
        self.finish()
        if self.folder.parent == self.root:
            with suppress(OSError):  # the folder may be read-only
                note_asked(self.folder)
        return read_run(self.folder)

    def _train_and_save(self) -> None:
        require_memory(self.method, self.benchmark)
        with isolated(self.settings.threads, self.settings.device):
            model = build_model(self.benchmark, self.settings, self.seed, self.backbone)
            method = deepcopy(self.method)
            trainer = Trainer(method, model, self.benchmark, self.seed, self.optimizer)
            kind = StreamRecorder if self.settings.online else RunRecorder
            recorder = kind(self.folder, trainer, self.on_step, self.first_task_file())
            resume(recorder)
            trainer.train(recorder)
            run = self._record(recorder)
            run.code["rebuilds"] = self._rebuilds(run)
            save_run(run)
        for file in (RESUME_FILE, PROGRESS_FILE):
            with suppress(OSError):  # Windows refuses while another program reads it
                (self.folder / file).unlink()

    def _rebuilds(self, run: Run) -> bool:
        """Whether the files and the classes alone give each stage's answers again."""
        if is_patched():
            return False
        if is_ours(type(self.method)) and is_ours(self.backbone):
            return True
        try:
            return all(
                repeats_answers(rebuilt_model(run, stage), self.benchmark, run, stage)
                for stage in range(len(run.stages))
            )
        except Exception:  # the run's figures hold all the same, and run.model() shows the error
            return False

    def _record(self, recorder: RunRecorder) -> Run:
        benchmark, shapes = self.benchmark, Shapes.of(self.benchmark)._asdict()
        del shapes["vocabulary"], shapes["tasks"]  # the record has them already
        caveats = [f"{self.name}, seed {self.seed}: {caveat}" for caveat in recorder.caveats()]
        caveats += [f"{self.name} {caveat}" for caveat in recorder.method_caveats()]
        return Run(
            method=self.name,
            seed=self.seed,
            options={name: _plain(value) for name, value in options_of(self.method).items()},
            settings=asdict(self.settings),
            data={
                "name": benchmark.dataset.name,
                "source": benchmark.source,
                "fingerprint": benchmark.fingerprint,
                "fingerprint_without_features": benchmark.fingerprint_with(None),
                "content": self.content,
                "caveats": [*benchmark.caveats, *caveats],
                "vocabulary": asdict(benchmark.vocabulary),
                "shapes": shapes,
                "categories": [list(category) for category in benchmark.dataset.categories],
                "extractor": benchmark.extractor,
            },
            tasks=[task.name for task in benchmark.tasks],
            sizes=[len(ids) for ids in recorder.evaluated],
            joint=self.method.merges_tasks,
            stages=recorder.log.stages,
            history=recorder.log.history,
            seconds=recorder.seconds,
            code_version=code_version(self.code[0]),
            code={
                "own": self.code[1].digest,
                "classes": self.classes,
                "method": reference_to(type(self.method)),
                "changes_the_model": any(overrides(self.method, hook) for hook in MODEL_HOOKS),
            },
            folder=self.folder,
        )


def _plain(value: Any) -> Any:
    """An address in a repr would make two runs of the same option look different."""
    if isinstance(value, int | float | str | None):
        return value
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
