"""One method, benchmark, seed and settings: from the request to the saved run."""

import math
import platform
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from crec_lab import __version__
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.evaluation import predict
from crec_lab.lab.backbones import build_model
from crec_lab.lab.method_names import name_of_class
from crec_lab.lab.runs.identity import library_now
from crec_lab.lab.runs.own_code import Code, plain
from crec_lab.lab.runs.rebuilding import stands_alone
from crec_lab.lab.runs.recorder import PROGRESS_FILE, RESUME_FILE, OnStep, RunRecorder
from crec_lab.lab.runs.resume import resume
from crec_lab.lab.runs.run import RECORD, Run, label, read_run, save_run
from crec_lab.lab.runs.stream_recorder import StreamRecorder
from crec_lab.lab.support.digests import digest
from crec_lab.lab.support.files import file_hash, make_once
from crec_lab.lab.support.machine import require_memory
from crec_lab.lab.support.places import cache_folder, user_path
from crec_lab.lab.support.records import prepared
from crec_lab.methods.options import options_of
from crec_lab.models.backbone import Shapes
from crec_lab.seeds import isolated, reseed
from crec_lab.trainer import Trainer


@dataclass
class Job:
    name: str
    shown: dict[str, Any]  # the options that follow the name
    code: Code
    benchmark: Benchmark
    content: str  # the benchmark's digest, which all its jobs share
    settings: Settings
    seed: int
    root: Path
    tuned: list[str]  # the options and settings that are being tried
    reuse: bool | None = None  # None: only a run of the lab's own code
    on_step: OnStep | None = None

    def __post_init__(self) -> None:
        self.library = library_now()
        self.record = self.code.record(self.library)
        self.without_text = self.code.without_text(self.record, self.library)
        wanted = not self.record["has_own_code"] if self.reuse is None else self.reuse
        self.may_reuse = wanted and not self.without_text
        vectors = self.settings.word_vectors and file_hash(user_path(self.settings.word_vectors))
        written = sorted(self.benchmark.dataset.as_written.items())
        data = self.content, vectors, written
        self.conditions = digest(self.library.digest, data, asdict(self.settings), self.seed)
        options = [float(v) if type(v) is int else plain(v) for v in self.options.values()]
        key = digest(
            self.conditions, self.record["method"], self.record["own"], options, self.tuned
        )[:12]
        kind = name_of_class(self.code.method.kind)[:24]  # paths are short on Windows
        self.first_folder = self.folder = self.root / f"{kind}-seed{self.seed}-{key}"

    @property
    def label(self) -> str:
        return label(self.name, self.shown)

    @property
    def options(self) -> dict[str, Any]:
        return self.code.method.options

    def choose_folder(self, taken: Collection[Path]) -> None:
        """A run that is trained again goes beside the earlier ones: name-2, name-3 and so on."""
        first = self.first_folder
        numbers = [other.name.rpartition("-")[2] for other in self.root.glob(f"{first.name}-*")]
        number = max([first.exists(), *(int(n) for n in numbers if n.isdecimal())])
        if not self.may_reuse:
            number += 1 + sum(folder.name.startswith(first.name) for folder in taken)
        self.folder = first if number <= 1 else first.with_name(f"{first.name}-{number}")
        is_in_cache = self.may_reuse and self.root == cache_folder() / "runs"
        if (
            is_in_cache
            and not self.is_done
            and (ready := prepared(Path("runs", first.name, RECORD)))
        ):
            self.folder = ready.parent

    @property
    def is_done(self) -> bool:
        return (self.folder / RECORD).exists()

    @property
    def note_on_reuse(self) -> str | None:
        if self.is_done and self.on_step:
            return f"{self.label} is saved already, so on_step is not called. Try reuse=False."
        if self.reuse and self.without_text:
            return (
                f"{self.label} is trained from the start, because the lab has no text of "
                f"{self.without_text[0]} to compare with a saved run's."
            )
        return None

    def first_task_file(self) -> Path | None:
        """Runs whose files have the same name train the same first task."""
        is_plain = not (self.record["has_own_code"] or self.on_step or self.settings.online)
        if is_plain and self.may_reuse and self.code.method.kind.begins_as_finetuning:
            return self.folder / f"first-task-{self.conditions[:16]}.safetensors"
        return None

    def finish(self) -> None:
        """Leaves a finished run alone, and carries on with an interrupted one."""
        make_once(self.folder, lambda: self.is_done, self._train_and_save)

    def result(self) -> Run:
        """The finished run. If it was saved under another name, it is renamed."""
        saved = read_run(self.folder)
        run = replace(saved, name=self.name, shown=self.shown)
        if run.method != saved.method and self.folder.parent == self.root:
            with suppress(OSError):  # the folder may be read-only
                save_run(run)
        return run

    def _train_and_save(self) -> None:
        require_memory(self.code.method.kind, self.benchmark)
        with isolated(self.settings.threads, self.settings.device):
            reseed(self.seed, "method", device=self.settings.device)
            method = self.code.method.build()
            options = {name: plain(value) for name, value in options_of(method).items()}
            model = build_model(self.benchmark, self.settings, self.seed, self.code.backbone)
            trainer = Trainer(method, model, self.benchmark, self.seed, self.code.optimizer)
            kind = StreamRecorder if self.settings.online else RunRecorder
            recorder = kind(self.folder, trainer, self.on_step, self.first_task_file())
            resume(recorder)
            trainer.train(recorder)
            run = self._run(recorder, options)
            if self.record["has_own_code"] and not self.library.is_patched:
                run.code["stands_alone"] = stands_alone(run, self.benchmark)
            save_run(run)
        for file in (RESUME_FILE, PROGRESS_FILE):
            with suppress(OSError):  # Windows refuses while another program reads it
                (self.folder / file).unlink()

    def _val_accuracy(self, trainer: Trainer) -> float:
        ids = [id for task in self.benchmark.tasks for id in task.ids["val"]]
        return 100 * float(predict(trainer.model, self.benchmark, ids).correct.mean())

    def _run(self, recorder: RunRecorder, options: dict[str, Any]) -> Run:
        benchmark, shapes = self.benchmark, Shapes.of(self.benchmark)._asdict()
        del shapes["vocabulary"], shapes["tasks"]  # the record has them already
        in_any_order = replace(benchmark, tasks=sorted(benchmark.tasks, key=lambda task: task.name))
        return Run(
            name=self.name,
            shown=self.shown,
            seed=self.seed,
            options=options,
            defaults={name: plain(value) for name, value in self.code.method.defaults.items()},
            settings=asdict(self.settings),
            tuned=self.tuned,
            val_accuracy=self._val_accuracy(recorder.trainer) if self.tuned else math.nan,
            data={
                "name": benchmark.dataset.name,
                "source": benchmark.source,
                "extractor": benchmark.extractor,
                "fingerprint": benchmark.fingerprint,
                "fingerprint_without_features": benchmark.fingerprint_with(None),
                "fingerprint_without_order": in_any_order.fingerprint_with(None),
                "content": self.content,
                "caveats": list(benchmark.caveats),
                "vocabulary": asdict(benchmark.vocabulary),
                "shapes": shapes,
                "categories": [list(category) for category in benchmark.dataset.categories],
            },
            tasks=[task.name for task in benchmark.tasks],
            sizes=[len(ids) for ids in recorder.evaluated],
            joint=recorder.trainer.method.merges_tasks,
            stages=recorder.log.stages,
            history=recorder.log.history,
            seconds=recorder.seconds,
            caveats=recorder.caveats(),
            trained_at=time.time(),
            versions={
                "crec_lab": __version__,
                "Python": platform.python_version(),
                "torch": str(torch.__version__),
            },
            code_version=f"{__version__}+{self.library.digest[:12]}",
            code=self.record,
            stage_hashes=recorder.log.hashes,
            folder=self.folder,
        )
