"""What each checkpoint of some runs answers, to a dataset's expression or a typed one."""

import textwrap
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from crec_lab.batching.loader import Loader
from crec_lab.benchmark import Benchmark
from crec_lab.data.vocabulary import tokenize
from crec_lab.errors import InputError
from crec_lab.evaluation import NO_CANDIDATE, answer
from crec_lab.extras.experts import gate
from crec_lab.lab.analysis.choosing_runs import one_seed, teaching_order
from crec_lab.lab.runs.rebuilding import benchmark_of
from crec_lab.lab.runs.run import Run
from crec_lab.models.backbone import Backbone, Output


class CheckpointPredictions:
    """Stages count from 1. A joint run answers with its one model at every stage."""

    def __init__(
        self, runs: Run | Iterable[Run], benchmark: Benchmark | None, seed: int | None
    ) -> None:
        self.runs = one_seed(runs, seed)
        self.first = next(iter(self.runs.values()))
        if len({run.data["fingerprint"] for run in self.runs.values()}) > 1:
            raise InputError(
                "These runs have different features or orders of the tasks, and this view shows "
                "one benchmark. Pass the runs of one."
            )
        self.benchmark = benchmark_of(self.first, benchmark)
        self.stages = range(1, len(self.first.tasks) + 1)
        self.models: dict[tuple[str, int], Backbone] = {}
        self.ids: np.ndarray = self.first.checkpoint(0)["ids"]
        self.choices, self.correct = {}, {}  # by method: (stages, evaluated examples)
        self.task_words: dict[tuple[str, int], list[Tensor]] = {}  # of experts, by method and stage
        for method, run in self.runs.items():
            saved = [run.checkpoint(1 if run.joint else stage) for stage in self.stages]
            if not np.array_equal(saved[0]["ids"], self.ids):
                raise InputError(f"{method} was measured on other examples. Leave it out.")
            self.choices[method] = np.stack([checkpoint["choice"] for checkpoint in saved])
            self.correct[method] = np.stack([checkpoint["correct"] for checkpoint in saved])
            for stage, checkpoint in enumerate(saved, start=1):
                if "Experts" in run.code["lab_classes"]:
                    self.task_words[method, stage] = checkpoint["method"]["task_words"]
        self.task = np.repeat(self.stages, self.first.sizes)
        self.floor, *_ = self.order = teaching_order(self.runs)

    def model(self, method: str, stage: int) -> Backbone:
        key = method, 1 if self.runs[method].joint else stage
        if key not in self.models:
            self.models[key] = self.runs[method].model(key[1], self.benchmark)
        return self.models[key]

    def words(self, example: int, expression: str | None) -> list[str]:
        """The words that the model reads."""
        examples = self.benchmark.dataset.examples
        if not 0 <= example < len(examples):
            raise InputError(f"The examples' ids run from 0 to {len(examples) - 1}, not {example}.")
        if expression is not None:
            require_words(expression)
        text = examples[example].text if expression is None else expression
        return self.benchmark.vocabulary.read(text) or ["?"]

    @torch.inference_mode()
    def ask(
        self, models: list[Backbone], example: int, expression: str | None
    ) -> tuple[list[Output], np.ndarray]:
        """Each model's output, and the candidates. With no candidate there are no outputs."""
        self.words(example, expression)  # checks both
        texts = None if expression is None else [expression]
        readers = {type(model): Loader(self.benchmark, model) for model in models}
        asked = {kind: reader.candidate_batch([example], texts) for kind, reader in readers.items()}
        _, candidates = asked[type(models[0])]
        return [answer(m, asked[type(m)][0]) for m in models if len(candidates)], candidates

    def choose(
        self, cells: list[tuple[str, int]], example: int, expression: str | None
    ) -> list[int]:
        """The candidate that each (method, stage) picks."""
        if expression is None and len(saved := np.flatnonzero(self.ids == example)):
            return [self.choices[method][stage - 1, saved[0]] for method, stage in cells]
        outputs, candidates = self.ask([self.model(*cell) for cell in cells], example, expression)
        return [candidates[output.score.argmax()] for output in outputs] or [NO_CANDIDATE] * len(
            cells
        )

    def expert(self, method: str, stage: int, example: int, expression: str | None) -> str:
        """Whose subject module the words choose. Empty for a method that has only one."""
        task_words = self.task_words.get((method, stage))
        if not task_words:
            return ""
        tokens = self.benchmark.vocabulary.encode([" ".join(self.words(example, expression))])
        [chances] = gate(task_words, torch.from_numpy(tokens)).exp()
        return f"expert {chances.argmax() + 1}, {chances.max():.0%} sure"

    def filters(self) -> dict[str, np.ndarray]:
        """Masks over `ids`. To forget is to be right just after the task, and wrong at the end."""
        at_end = {method: correct[-1] for method, correct in self.correct.items()}
        learned = {
            method: correct[self.task - 1, np.arange(len(self.ids))]
            for method, correct in self.correct.items()
            if not self.runs[method].joint
        }
        forgot = {method: learned[method] & ~at_end[method] for method in learned}
        not_yet = np.array(self.stages)[:, None] < self.task
        kept = {method: (self.correct[method] | not_yet).all(axis=0) for method in learned}
        floor = self.floor
        return {
            "any example": np.ones(len(self.ids), dtype=bool),
            **{
                f"{floor} forgot it, {method} kept it": forgot[floor] & kept[method]
                for method in forgot
                if method != floor and floor in forgot
            },
            **{f"{method} forgot it": mask for method, mask in forgot.items()},
            "everyone fails": ~np.any(list(at_end.values()), axis=0),
            "everyone succeeds": np.all(list(at_end.values()), axis=0),
        }


def require_words(expression: object) -> None:
    if not isinstance(expression, str) or not tokenize(expression):
        raise InputError("The expression has no words. Type some, such as: left person")


def note_on_unknown(words: list[str], has_match: bool) -> str:
    who = "Only the pretrained match reads" if has_match else "The model does not know"
    return f"{who}: {textwrap.shorten(', '.join(words), 60, placeholder=' …')}." if words else ""


def note_on_cut(unread: list[str]) -> str:
    end = textwrap.shorten(" ".join(unread), 40, placeholder=" …")
    return f"The phrase is too long, so its end is cut: “{end}”." if unread else ""
