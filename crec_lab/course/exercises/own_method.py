"""The last exercise has no right answer, only rules. A miniature run shows whether they hold."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode

from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.course.exercises.rules import CAPACITY, STREAM, broken_rules
from crec_lab.course.judging import place_of, verdict_on_stub
from crec_lab.course.verdicts import Verdict
from crec_lab.extras.lwf import LwF
from crec_lab.extras.si import SI
from crec_lab.lab.backbones import settings_for
from crec_lab.lab.experiments.method_checks import misspelt_hooks, skips_super
from crec_lab.lab.loading import load_benchmark
from crec_lab.lab.runs.rebuilding import benchmark_of
from crec_lab.lab.runs.run import Run
from crec_lab.lab.training import run
from crec_lab.methods.dmm import DMM
from crec_lab.methods.mas import MAS
from crec_lab.methods.method import Method
from crec_lab.regularizers import flat_parameters

NO_SUPER = "Start __post_init__ with super().__post_init__(), which sets up the base class."
DOES_NOTHING = (
    "It trains exactly as finetuning does. Check the names of your hooks, and that what you keep "
    "goes into an attribute, such as self.buffer."
)
NOT_A_LIST = (
    "self.buffer must be a list, since replay draws from it by position. If you build a set or a "
    "dict of ids, end with `self.buffer = sorted(ids)`."
)
EMPTY_MEAN = (
    "A mean over no rows is nan, and during the first task no row is replayed. Add that term only "
    "`if batch.replayed.any()`."
)
# Whole tasks, since a buffer may grow with them; but few steps.
MINIATURE: dict[str, Any] = {"width": 8, "epochs": 1, "batch_size": 400, "progress": False}


class OwnMethod:
    reference = DMM(capacity=CAPACITY)

    def judge(self, answer: Any) -> Verdict:
        if not (isinstance(answer, type) and issubclass(answer, Method)) or answer.merges_tasks:
            return Verdict("wrong", "Subclass crec_lab.Method, or any method of the lab but Joint.")
        if advice := next(_never_runs(answer), None):
            return Verdict("wrong", advice)
        benchmark = _miniature()
        with TemporaryDirectory() as folder:
            try:
                trial = run(answer, benchmark, folder=folder, **MINIATURE)
            except Exception as error:
                return verdict_on_stub(error) or Verdict("wrong", _explain(answer, error))
            if advice := next(broken_rules(trial, benchmark, Settings(**trial.settings)), None):
                return Verdict("wrong", advice)
            is_finetuning = flat_parameters(trial.model()).equal(_finetuned())
        if is_finetuning and answer.score_bonus is Method.score_bonus:
            return Verdict("wrong", DOES_NOTHING)
        return Verdict("right")


def review(runs: Run | Iterable[Run], method: type[Method]) -> None:
    """Prints whether the `runs` of your `method` keep the rules, and are of its present code."""
    runs = [runs] if isinstance(runs, Run) else runs
    own = [run for run in runs if run.code["method"].endswith(f":{method.__qualname__}")]
    if not own:
        print(f"○ These runs are not of {method.__name__}.")
    elif any(run.code["sources"][run.code["method"]] != method.source_text for run in own):
        print(f"✗ Stale: {method.__name__} has changed since these runs. Train it again.")
    else:
        benchmark = benchmark_of(own[0], None)
        usual = settings_for(benchmark, "laptop", {})
        advice = next((rule for run in own for rule in broken_rules(run, benchmark, usual)), None)
        print(f"✗ {advice}" if advice else f"These runs of {method.__name__} keep the rules.")


def _explain(kind: type[Method], error: Exception) -> str:
    """The cause of a failed run, and the student's line, also if the library raised the error."""
    raised = f"A miniature run raised {error!r}{place_of(error)}"
    if isinstance(error, AttributeError) and skips_super(kind, "__post_init__"):
        return f"{NO_SUPER} {raised}"
    if "not finite" in str(error) or not place_of(error):
        # Some mistakes fail only later. A second run stops at the line that makes them.
        strict = type(kind.__name__, (kind,), {"__setattr__": _refuse_unordered_buffer})
        try:
            with TemporaryDirectory() as folder, _RefuseEmptyMeans():
                run(strict, _miniature(), folder=folder, **MINIATURE)
        except Exception as cause:
            if str(cause) in (NOT_A_LIST, EMPTY_MEAN) and place_of(cause):
                return f"{cause} See{place_of(cause).removeprefix(' in')}"
    return raised


def _refuse_unordered_buffer(method: Method, name: str, value: Any) -> None:
    if name == "buffer" and not isinstance(value, Sequence | Tensor | np.ndarray):
        raise TypeError(NOT_A_LIST)
    object.__setattr__(method, name, value)


class _RefuseEmptyMeans(TorchFunctionMode):
    def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = call(*args, **kwargs or {})
        if call.__name__ in ("mean", "div") and result.isnan().any():
            raise FloatingPointError(EMPTY_MEAN)
        return result


def _never_runs(kind: type[Method]) -> Iterator[str]:
    yield from misspelt_hooks(kind)
    if issubclass(kind, MAS | SI | LwF) and skips_super(kind, "end_task"):
        yield "end_task does not call super().end_task(task), so the penalty is never set up."


@cache
def _finetuned() -> Tensor:
    with TemporaryDirectory() as folder:
        return flat_parameters(run("finetune", _miniature(), folder=folder, **MINIATURE).model())


@cache
def _miniature() -> Benchmark:
    whole = load_benchmark(tasks=STREAM)
    tasks = [
        replace(task, ids=task.ids | {split: task.ids[split][:4] for split in ("val", "test")})
        for task in whole.tasks
    ]
    return replace(whole, tasks=tasks)
