"""What runs answer about a user's photograph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import PIL.Image

from crec_lab.lab.analysis.photograph import Candidate, Photograph
from crec_lab.lab.analysis.predictions import note_on_cut, note_on_unknown
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.figures.collage import Collage, Thumbnail, fit, quoted
from crec_lab.lab.views.figures.strip import (
    MOST_ROWS,
    Pick,
    methods_across,
    numbered_across,
    tasks_across,
)
from crec_lab.lab.views.palette import NEUTRAL, PICKED
from crec_lab.lab.views.picture import Picture
from crec_lab.lab.views.style import fixed_style

SHOWN_CANDIDATES = 6
WITH_VISION = "The scores include a pretrained match of words and pixels, which hides forgetting."


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """What `ground` returns. In a notebook, it shows its figure.

    The pick is in `box` and `category`, and `figure` draws it.

    Attributes:
        candidates: every box, as x, y, width, height and the name of its category.
        scores: an array with a score for each candidate.
        module_weights: each module's weight for the expression; empty if there is no pick.
        unknown_words: the words that are not in the run's vocabulary.
        unread_words: the end of an expression that is too long.
    """

    photograph: Photograph
    expression: str
    method: str
    stage: int
    candidates: tuple[Candidate, ...]
    scores: np.ndarray
    module_weights: dict[str, float]
    unknown_words: list[str]
    unread_words: list[str]
    caveats: str  # of the run's training and features, or empty
    vision: bool  # whether the scores include a pretrained match

    def __repr__(self) -> str:
        if self.box is None:
            return "<Answer: nothing was found>"
        return f"<Answer: {self.category} at {tuple(round(side) for side in self.box)}>"

    @property
    def box(self) -> tuple[float, float, float, float] | None:
        """The pick's x, y, width and height in pixels, or None if nothing was found."""
        return self.candidates[self.scores.argmax()][:4] if self.candidates else None

    @property
    def category(self) -> str | None:
        """The name of the pick's category, or None if nothing was found."""
        return self.candidates[self.scores.argmax()].category if self.candidates else None

    @property
    def figure(self) -> Picture:
        """A figure of the pick, the next best candidates and their scores."""
        return draw_answer(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return self.figure._repr_mimebundle_(**options)


@fixed_style
def draw_answer(answer: Answer) -> Picture:
    """The pick, its closest rivals and their scores."""
    picture = thumbnail_of(answer.photograph, 500, 360)
    collage = Collage(60 + max(picture.pixels.height, 250))
    _title(collage, answer, f": {answer.method[:24]}")
    frame, best = collage.photo(picture, 8, 52), (-answer.scores).argsort(kind="stable")
    collage.figure.footnote([WITH_VISION * answer.vision, answer.caveats], room=0)
    if not (rivals := [answer.candidates[at] for at in best[:SHOWN_CANDIDATES]]):
        return collage.finish()
    placed = [frame.place(rival[:4]) for rival in rivals]
    for box in placed[1:]:
        collage.rectangle(box, "white", 1.6)
        collage.rectangle(box, "black", 0.6)
    collage.pick(placed[0], PICKED)
    collage.ranks(placed)
    left = picture.pixels.width + 30
    collage.text(left, 52, f"The best {len(rivals)} of {len(best)} candidates", weight="bold")
    for row, (rival, score) in enumerate(zip(rivals, answer.scores[best], strict=False)):
        colour = "black" if row else PICKED
        collage.text(left, 76 + 20 * row, f"{row + 1}  {rival.category[:22]}", color=colour)
        collage.text(left + 240, 76 + 20 * row, f"{score:.2f}", ha="right", color=colour)
    if answer.module_weights:
        collage.text(left, 210, "Module weights", weight="bold")
    for row, (module, weight) in enumerate(answer.module_weights.items()):
        y = 234 + 20 * row
        collage.text(left, y, module)
        collage.rectangle((left + 70, y, 125 * weight, 13), fill=NEUTRAL)
        collage.text(left + 240, y, f"{weight:.2f}", ha="right")
    return collage.finish()


@fixed_style
def draw_drift(
    runs: Sequence[Run], rows: Sequence[Sequence[Answer]], stages: Sequence[int] = ()
) -> Picture:
    """`rows` holds each run's answer at each stage. A single one of `stages` is drawn large."""
    first, in_explorer = rows[0][0], bool(stages)
    photo, stages = (
        partial(thumbnail_of, first.photograph),
        stages or range(1, len(runs[0].tasks) + 1),
    )
    picks = {
        run.method: {0: _pick(row[0])} if run.joint else {s: _pick(row[s - 1]) for s in stages}
        for run, row in zip(runs, rows, strict=True)
    }
    if len(stages) == 1:
        collage = methods_across(
            {m: next(iter(row.values())) for m, row in picks.items()}, photo, None
        )
    else:
        across = numbered_across if in_explorer and len(runs) > MOST_ROWS else tasks_across
        collage = across(picks, runs[0].tasks, photo, None)
    _title(collage, first, f", after task {stages[0]}" if len(stages) == 1 else "")
    features = ", ".join(dict.fromkeys(run.data["source"]["features"] for run in runs))
    trained = f"Trained on {runs[0].data['name']}; features: {features}."
    trained += f" Seed {runs[0].seed}. {WITH_VISION * any(row[0].vision for row in rows)}"
    collage.figure.footnote([trained, *dict.fromkeys(row[0].caveats for row in rows)])
    return collage.finish()


def _pick(answer: Answer) -> Pick:
    best = ", next ".join(f"{score:.2f}" for score in np.sort(answer.scores)[::-1][:2])
    return Pick(answer.box, answer.category or "nothing found", PICKED, note=best and f"S {best}")


def _title(collage: Collage, answer: Answer, more: str) -> None:
    collage.text(8, 5, " ".join(quoted(answer.expression, 56, 1)) + more, size=12, weight="bold")
    notes = [
        "Purple: the pick." if answer.candidates else "No object that the model knows was found.",
        note_on_unknown(answer.unknown_words, answer.vision),
        note_on_cut(answer.unread_words),
    ]
    collage.text(8, 27, "   ".join(filter(None, notes)))


def thumbnail_of(photograph: Photograph, width: int, height: int) -> Thumbnail:
    size, scale = fit(photograph.record, width, height)
    return Thumbnail(photograph.small.resize(size, PIL.Image.Resampling.BILINEAR), scale)
