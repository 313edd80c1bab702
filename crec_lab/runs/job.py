"""One method, benchmark, seed and settings: from the request to the saved run."""

import re
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from crec_lab._support.files import file_hash, make_once
from crec_lab._support.seeds import isolated, reseed
from crec_lab._support.version import __version__
from crec_lab.batching.loader import Loader
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.methods import option_names
from crec_lab.methods.method import Method
from crec_lab.models import BACKBONES
from crec_lab.models.backbone import Backbone, Shapes
from crec_lab.models.word_vectors import load_word_vectors
from crec_lab.runs.identity import fingerprint, library_fingerprint
from crec_lab.runs.journal import PROGRESS_FILE, RESUME_FILE, Journal
from crec_lab.runs.run import RECORD, Run, read_run, save_run
from crec_lab.trainer import Trainer


@dataclass(frozen=True)
class Job:
    name: str
    method: Method
    benchmark: Benchmark
    settings: Settings
    seed: int
    root: Path

    @cached_property
    def folder(self) -> Path:
        """Named after everything that the numbers depend on."""
        vectors = self.settings.word_vectors and file_hash(Path(self.settings.word_vectors))
        code = (library_fingerprint(), self.method, vectors)
        key = fingerprint((self.name, code, self.benchmark.fingerprint, asdict(self.settings)))
        safe_name = re.sub(r"[^\w+=-]+", "_", self.name)[:40]
        return self.root / f"{safe_name}-seed{self.seed}-{key[:12]}"

    @property
    def is_done(self) -> bool:
        return (self.folder / RECORD).exists()

    def result(self) -> Run:
        """Reuses a finished run, and carries on with an interrupted one."""
        make_once(self.folder, lambda: self.is_done, self._finish)
        return read_run(self.folder)

    def _finish(self) -> None:
        with isolated(self.settings.threads):
            save_run(self._train())
        for file in (RESUME_FILE, PROGRESS_FILE):
            (self.folder / file).unlink(missing_ok=True)

    def _train(self) -> Run:
        benchmark, settings, method = self.benchmark, self.settings, deepcopy(self.method)
        model = new_model(benchmark, settings, self.seed)
        loader = Loader(benchmark, settings, model.reads_whole_images)
        journal = Journal(self.folder, method, model, loader, settings)
        Trainer(method, model, journal, self.seed).train()
        return Run(
            method=self.name,
            seed=self.seed,
            options={
                name: _plain(getattr(self.method, name)) for name in option_names(type(method))
            },
            settings=asdict(settings),
            data={
                "name": benchmark.dataset.name,
                "source": benchmark.source,
                "fingerprint": benchmark.fingerprint,
                "caveats": benchmark.caveats,
                "vocabulary": asdict(benchmark.vocabulary),
                "shapes": shapes_of(benchmark)._asdict(),
            },
            tasks=[task.name for task in benchmark.tasks],
            sizes=[len(ids) for ids in journal.evaluated],
            joint=method.merges_tasks,
            stages=journal.stages,
            history=journal.history,
            seconds=journal.seconds,
            code_version=f"{__version__}+{library_fingerprint()[:12]}",
            folder=self.folder,
        )


def shapes_of(benchmark: Benchmark) -> Shapes:
    features = benchmark.objects.features
    channels = features.low.shape[-1], features.high.shape[-1]
    return Shapes(len(benchmark.vocabulary), *channels, benchmark.attributes.weights.tolist())


def new_model(benchmark: Benchmark, settings: Settings, seed: int) -> Backbone:
    reseed(seed, "initialise")
    model = BACKBONES[settings.backbone](shapes_of(benchmark), settings)
    if settings.word_vectors:
        load_word_vectors(model.word_embedding(), benchmark.vocabulary.index, settings.word_vectors)
    return model.to(settings.device)


def _plain(value: Any) -> Any:
    return value if isinstance(value, int | float | str | None) else repr(value)
