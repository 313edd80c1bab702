"""One run of a grid, described briefly enough to send to another machine."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.lab.experiments.run_spec import RunSpec, changed_options
from crec_lab.lab.loading import load_benchmark
from crec_lab.lab.runs.job import Job
from crec_lab.lab.runs.run import label
from crec_lab.lab.support.digests import benchmark_digest
from crec_lab.lab.support.machine import require_device


@dataclass(frozen=True)
class GridPoint:
    name: str
    method: str  # a name, or a file's class
    seed: int
    preset: str
    source: dict[str, Any]  # arguments of load_benchmark
    settings: dict[str, Any]
    options: dict[str, Any]  # the method's
    tuned: list[str]  # which of those the best value is chosen for
    sweep: str = ""  # tells sweeps apart, since the data may be edited between them
    folder: Path | None = None  # once the sweep has planned it

    def __str__(self) -> str:
        shown = [f"{k} {v}" for k, v in (self.source | self.settings).items() if k != "data" and v]
        return ", ".join([label(self.name, self.options), f"seed {self.seed}", *shown])

    @property
    def device(self) -> str:
        return self.settings.get("device", "cpu")

    def job(self, root: Path, device: str = "cpu") -> Job:
        """Features that are missing are extracted on `device`."""
        arguments = json.dumps(self.source | {"preset": self.preset, "device": device})
        benchmark, content = _load(arguments, self.sweep)
        overrides = {"reuse": True} | self.settings | self.options
        spec = RunSpec({self.name: self.method}, [self.seed], self.preset, overrides, self.tuned)
        [job] = spec.jobs(benchmark, root, content)
        changed = changed_options(job.code.method)
        fixed = sorted((self.options.keys() & changed.keys()) - set(self.tuned))
        job.shown = {name: changed[name] for name in fixed} | job.shown
        return job

    def train(self, root: Path) -> None:
        require_device(self.device)
        job = self.job(root, self.device)
        if self.folder and self.folder.name.startswith(job.first_folder.name):
            job.folder = self.folder  # so that a requeued job always resumes
        job.finish()


@lru_cache(maxsize=1)  # neighbouring points share a benchmark
def _load(arguments: str, _sweep: str) -> tuple[Benchmark, str]:
    benchmark = load_benchmark(**json.loads(arguments))
    return benchmark, benchmark_digest(benchmark)
