"""What a run replies to a photograph and some words."""

import textwrap
from dataclasses import dataclass

import numpy as np

from crec_lab.data.vocabulary import tokenize
from crec_lab.errors import InputError, require_integer
from crec_lab.lab.photographs.grounder import Grounder
from crec_lab.lab.photographs.photograph import Candidate, Photograph
from crec_lab.lab.runs.names import training_caveats
from crec_lab.models.backbone import MODULES


@dataclass(frozen=True, eq=False, repr=False)
class Reply:
    photograph: Photograph
    expression: str
    method: str
    stage: int
    candidates: tuple[Candidate, ...]
    scores: np.ndarray  # one for each candidate
    module_weights: dict[str, float]  # empty without a candidate, or without modules
    unknown_words: list[str]
    unread_words: list[str]  # the end of a long phrase
    caveats: str  # of the run's training, or empty
    vision: bool  # whether the pretrained match was asked for

    @property
    def box(self) -> tuple[float, float, float, float] | None:
        return self.candidates[self.scores.argmax()][:4] if self.candidates else None

    @property
    def category(self) -> str | None:
        return self.candidates[self.scores.argmax()].category if self.candidates else None


def require_words(expression: object) -> None:
    if not isinstance(expression, str) or not tokenize(expression):
        raise InputError("The expression has no words. Type some, such as: left person")


def note_on_unknown(reply: Reply) -> str:
    who = "Only the pretrained model reads" if reply.vision else "The model does not know"
    return f"{who}: {', '.join(reply.unknown_words)}."


def note_on_cut(unread: list[str]) -> str:
    end = textwrap.shorten(" ".join(unread), 40, placeholder=" …")
    return f"The phrase is too long, so its end is cut: “{end}”." if unread else ""


def reply(
    asked: Grounder,
    photograph: Photograph,
    candidates: tuple[Candidate, ...],
    expression: str,
    stage: int | None,
    vision: bool,
) -> Reply:
    last = len(asked.run.stages) - 1
    stage = last if stage is None else stage
    require_integer("stage", stage, -last - 1, last)
    stage, scores, weights = stage % (last + 1), np.zeros(0), {}
    if candidates:
        output, rows = asked.ask(photograph, candidates, expression, stage, vision)
        scores = output.score.numpy()[rows]
        if output.module_weights is not None:
            best = output.module_weights[output.score.argmax()]
            weights = dict(zip(MODULES, best.tolist(), strict=True))
    words = dict.fromkeys(asked.vocabulary.read(expression))
    unknown = [word for word in words if word not in asked.vocabulary.index]
    method, unread = asked.run.method, asked.vocabulary.unread(expression)
    caveats = "".join(f"{method}: {caveat}." for caveat in training_caveats([asked.run]).values())
    found = candidates, scores, weights, unknown, unread
    return Reply(photograph, expression, method, stage, *found, caveats, vision)
