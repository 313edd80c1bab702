"""One run of a grid, described briefly enough to send to another machine."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from crec_lab._support.devices import require_device
from crec_lab._support.errors import InputError
from crec_lab.benchmark import Benchmark, load_benchmark
from crec_lab.config import choose_recipe
from crec_lab.experiments.request import Request
from crec_lab.methods import named_method, option_names
from crec_lab.runs.job import Job


@dataclass(frozen=True)
class Cell:
    method: str
    seed: int
    preset: str
    source: dict[str, Any]  # arguments of load_benchmark
    settings: dict[str, Any]
    options: dict[str, Any]  # the method's, where they differ from the preset's

    @property
    def name(self) -> str:
        changed = ", ".join(f"{name}={value}" for name, value in sorted(self.options.items()))
        return f"{self.method}({changed})" if changed else self.method

    def __str__(self) -> str:
        shown = {k: v for k, v in (self.source | self.settings).items() if k != "data" and v}
        return ", ".join([self.name, f"seed {self.seed}", *(f"{k} {v}" for k, v in shown.items())])

    def job(self, root: Path, device: str = "cpu") -> Job:
        """Features that are missing are extracted on `device`."""
        benchmark = _load(json.dumps(self.source | {"preset": self.preset, "device": device}))
        overrides = self.settings | self.options
        request = Request({self.name: self.method}, [self.seed], self.preset, overrides)
        return request.jobs(benchmark, root)[0]

    @property
    def device(self) -> str:
        return self.settings.get("device", "cpu")

    def train(self, root: Path) -> None:
        require_device(self.device)
        self.job(root, self.device).result()


def changed_options(
    method: str, preset: str, dataset: str, overrides: dict[str, Any]
) -> dict[str, Any]:
    """An option at its default changes nothing, so grids that spell it out share their runs."""
    kind, options = named_method(method, choose_recipe(preset, dataset))
    default = kind(**options)
    given = [name for name in option_names(kind) if name in overrides]
    return {name: overrides[name] for name in given if overrides[name] != getattr(default, name)}


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


@lru_cache(maxsize=1)  # neighbouring cells share a benchmark
def _load(arguments: str) -> Benchmark:
    return load_benchmark(**json.loads(arguments))
