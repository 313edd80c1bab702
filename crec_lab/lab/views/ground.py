"""`ground`: a photograph and some words in, a box out."""

import logging
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from crec_lab.errors import InputError, require_flag
from crec_lab.lab.features.detr import default_detector
from crec_lab.lab.photographs.grounder import Grounder
from crec_lab.lab.photographs.photograph import (
    ImageLike,
    Photograph,
    given_candidates,
    read_photograph,
)
from crec_lab.lab.photographs.replies import Reply, note_on_cut, reply, require_words
from crec_lab.lab.runs.run import RECORD, Run, load_runs
from crec_lab.lab.support.files import PathLike, user_path
from crec_lab.lab.views.figures.photograph import draw_reply
from crec_lab.lab.views.style import Picture


class Answer(Reply):
    """In a notebook, it shows its figure."""

    def __repr__(self) -> str:
        if self.box is None:
            return "<Answer: nothing was found>"
        return f"<Answer: {self.category} at {tuple(round(side) for side in self.box)}>"

    @property
    def figure(self) -> Picture:
        return draw_reply(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return self.figure._repr_mimebundle_(**options)


def ground(
    run: Run | PathLike,
    image: ImageLike | Photograph,
    expression: str,
    boxes: Iterable[Any] | None = None,
    stage: int | None = None,
    *,
    vision: bool = False,
    detector: PathLike | None = None,
    data: PathLike | None = None,
    features: Any = None,
) -> Answer:
    """The box that a run picks for the words. `run` may be its folder.

    `boxes` are candidates, each (x, y, width, height, category name); without them a detector
    finds some. `stage` is the task after which the model is taken, by default the last.
    `vision` adds a pretrained match between the words and the pixels, so that a run on label
    features understands "in red". It also hides much of what the run has forgotten.
    """
    require_words(expression)
    require_flag("vision", vision)
    asked = _grounder(_one_run(run), None if data is None else str(user_path(data)), features)
    photograph = read_photograph(image)
    if boxes is None:
        candidates = asked.detected(photograph, str(detector or default_detector()))
    else:
        candidates = given_candidates(boxes, photograph)
    found = Answer(**vars(reply(asked, photograph, candidates, expression, stage, vision)))
    if found.unread_words:
        _warn_once(note_on_cut(found.unread_words))
    return found


def ground_each_stage(
    runs: Iterable[Run], image: ImageLike | Photograph, expression: str, **options: Any
) -> list[list[Answer]]:
    """A row for each run. A joint run has one stage."""
    return [
        [
            ground(run, image, expression, stage=stage, **options)
            for stage in range(1, len(run.stages))
        ]
        for run in runs
    ]


_grounder = lru_cache(maxsize=16)(Grounder)
_warn_once = lru_cache(maxsize=1)(logging.getLogger(__name__).warning)  # not for each stage


def _one_run(run: Run | PathLike) -> Run:
    if isinstance(run, Run):
        return run
    if isinstance(run, list | tuple):
        raise InputError("ground takes one run. For several, use explore_photograph.")
    folder = user_path(run).resolve()
    return _only_run_in(folder, tuple(file.stat().st_mtime_ns for file in folder.rglob(RECORD)))


@lru_cache(maxsize=16)
def _only_run_in(folder: Path, _version: tuple[int, ...]) -> Run:
    runs = load_runs(folder)
    if len(runs) > 1:
        raise InputError(f"{folder} holds {len(runs)} runs. Give one, such as {runs[0].folder}.")
    return runs[0]
