"""A subject module for each task, and the words choose among them. docs/modules.md explains it.

This is parameter isolation, kin to Expert Gate (Aljundi et al., 2017).
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.func import functional_call

from crec_lab.batching.batch import Batch
from crec_lab.data.vocabulary import PAD
from crec_lab.errors import TUNED, InputError, require_positive
from crec_lab.extras.counting import CountsWords
from crec_lab.methods.method import Task
from crec_lab.models.backbone import Output, module_state

SMOOTHING = 0.1  # added to each count, so that one new word rules out no task
MOST_EXPERTS_ONLINE = 20  # each costs a pass at test time, so with more windows several share one


@dataclass(eq=False, kw_only=True)
class Experts(CountsWords):
    """Trains as finetuning does, and keeps a copy of the subject module from each task.

    At test time the words choose among them: S = τ log Σ_t p(t | words) exp(S_t / τ), where τ is
    `gate_temperature`.
    """

    gate_temperature: float = TUNED  # τ

    begins_as_finetuning = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("gate_temperature", self.gate_temperature)
        self.experts: list[dict[str, Tensor]] = []  # the subject module after each task
        self.task_words: list[Tensor] = []  # each task's count of every word
        self._tasks_done = 0

    def begin_task(self, task: Task) -> Task:
        if not self.model.parameter_groups()["subject"]:
            raise InputError("experts needs a backbone with a module named subject, as MAttNet's.")
        if len(self.task_words) == len(self.experts):
            device = self.model.attribute_weights.device
            self.task_words.append(torch.zeros(self.model.shapes.words, device=device).long())
        return super().begin_task(task)

    def count_words(self, batches: Iterable[Batch]) -> None:
        words = torch.cat([batch.positives().tokens.flatten() for batch in batches])
        self.task_words[-1] += words[words != PAD].bincount(minlength=self.model.shapes.words)

    def end_task(self, task: Task) -> None:
        super().end_task(task)
        self._tasks_done += 1
        windows = self.model.settings.windows if self.model.settings.online else 1
        if self._tasks_done % math.ceil(windows / MOST_EXPERTS_ONLINE) == 0:
            self.experts.append(module_state(self.model, "subject"))

    def score_bonus(self, output: Output, batch: Batch) -> Tensor | float:
        if len(self.task_words) < 2:
            return super().score_bonus(output, batch)
        earlier = self.experts[: len(self.task_words) - 1]  # the latest is the model's own
        scores = [functional_call(self.model, expert, (batch,)).score for expert in earlier]
        scaled = torch.stack([*scores, output.score], dim=1) / self.gate_temperature
        log_p = batch.pairs.by_expression(gate(self.task_words, batch.tokens))
        mixed = self.gate_temperature * (log_p + scaled).logsumexp(dim=1)
        return mixed - output.score + super().score_bonus(output, batch)


def gate(task_words: list[Tensor], tokens: Tensor) -> Tensor:
    """Naive Bayes with a uniform prior: log p(t | words), in shape (expressions, tasks)."""
    counts = torch.stack(task_words, dim=1) + SMOOTHING
    log_p_of_word = (counts / counts.sum(dim=0)).log()
    return (log_p_of_word[tokens] * (tokens != PAD)[..., None]).sum(dim=1).log_softmax(dim=1)
