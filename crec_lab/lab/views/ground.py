"""`ground`: a photograph and some words in, a box out."""

import logging
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from crec_lab.errors import InputError, require_flag, require_integer
from crec_lab.lab.analysis.grounder import Grounder
from crec_lab.lab.analysis.photograph import (
    ImageLike,
    Photograph,
    given_candidates,
    read_photograph,
)
from crec_lab.lab.analysis.predictions import note_on_cut, require_words
from crec_lab.lab.features.detr import default_detector
from crec_lab.lab.runs.provenance import training_caveats
from crec_lab.lab.runs.run import RECORD, Run, load_runs
from crec_lab.lab.support.places import PathLike, user_path
from crec_lab.lab.views.figures.photograph_plots import Answer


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
    """Finds the object that an expression describes in a photograph.

    Args:
        run: a `Run`, or its folder.
        image: a path, a PIL image, or an array (height, width, 3).
        expression: the words, such as "the mug on the left".
        boxes: your own candidates, each (x, y, width, height, category name) in pixels. Without
            them, a detector finds some.
        stage: the task after which the model is taken; by default the last, and 0 is untrained.
        vision: add a pretrained match between the words and the pixels, so that a run on label
            features understands "in red". This hides much of what the run has forgotten.
        detector: another detector on huggingface.co, or a folder with one.
        data: the annotations of a run of format 1, if they have moved.
        features: your feature function, if the run was trained on one.

    Returns:
        An `Answer`.
    """
    require_words(expression)
    require_flag("vision", vision)
    asked = _grounder(_one_run(run), None if data is None else str(user_path(data)), features)
    photograph = read_photograph(image)
    if boxes is None:
        candidates = asked.detected(photograph, str(detector or default_detector()))
    else:
        candidates = given_candidates(boxes, photograph)
    last = len(asked.run.stages) - 1
    stage = last if stage is None else stage
    require_integer("stage", stage, -last - 1, last)
    stage, vocabulary = stage % (last + 1), asked.vocabulary
    scores, weights = asked.score(photograph, candidates, expression, stage, vision)
    unknown = [w for w in dict.fromkeys(vocabulary.read(expression)) if w not in vocabulary.index]
    if unread := vocabulary.unread(expression):
        _warn_once(note_on_cut(unread))
    caveats = "".join(f"{name}: {note}." for name, note in training_caveats([asked.run]).items())
    found = candidates, scores, weights, unknown, unread
    vision = vision or asked.model(stage).reads_text_vectors
    if not vision and asked.features == "labels":
        caveats += " The model knows each box's category and place, and cannot see colours."
    return Answer(photograph, expression, asked.run.method, stage, *found, caveats, vision)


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
