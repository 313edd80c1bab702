"""What runs answer about a user's photograph."""

from collections.abc import Sequence
from functools import partial

import PIL.Image

from crec_lab.lab.photographs.photograph import Photograph
from crec_lab.lab.photographs.replies import Reply, note_on_cut
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.figures.collage import Collage, Thumbnail, fit, quoted
from crec_lab.lab.views.figures.strip import (
    MOST_ROWS,
    Pick,
    methods_across,
    numbered_across,
    tasks_across,
)
from crec_lab.lab.views.style import NEUTRAL, PICKED, Picture, fixed_style

SHOWN_CANDIDATES = 6
WITH_VISION = "The scores include a pretrained match between the words and the pixels."


@fixed_style
def draw_reply(reply: Reply) -> Picture:
    """The pick, its closest rivals and their scores."""
    picture = thumbnail_of(reply.photograph, 500, 360)
    collage = Collage(60 + max(picture.pixels.height, 250))
    _title(collage, reply, f": {reply.method[:24]}")
    frame, best = collage.photo(picture, 8, 52), (-reply.scores).argsort(kind="stable")
    collage.figure.footnote([WITH_VISION * reply.vision, reply.caveats], room=0)
    if not (rivals := [reply.candidates[at] for at in best[:SHOWN_CANDIDATES]]):
        return collage.finish()
    placed = [frame.place(rival[:4]) for rival in rivals]
    for box in placed[1:]:
        collage.rectangle(box, "white", 1.6)
        collage.rectangle(box, "black", 0.6)
    collage.pick(placed[0], PICKED)
    collage.ranks(placed)
    left = picture.pixels.width + 30
    collage.text(left, 52, f"The best {len(rivals)} of {len(best)} candidates", weight="bold")
    for row, (rival, score) in enumerate(zip(rivals, reply.scores[best], strict=False)):
        colour = "black" if row else PICKED
        collage.text(left, 76 + 20 * row, f"{row + 1}  {rival.category[:22]}", color=colour)
        collage.text(left + 240, 76 + 20 * row, f"{score:.2f}", ha="right", color=colour)
    if reply.module_weights:
        collage.text(left, 210, "Module weights", weight="bold")
    for row, (module, weight) in enumerate(reply.module_weights.items()):
        y = 234 + 20 * row
        collage.text(left, y, module)
        collage.rectangle((left + 70, y, 125 * weight, 13), fill=NEUTRAL)
        collage.text(left + 240, y, f"{weight:.2f}", ha="right")
    return collage.finish()


@fixed_style
def draw_drift(
    runs: Sequence[Run], rows: Sequence[Sequence[Reply]], stages: Sequence[int] = ()
) -> Picture:
    """`rows` holds each run's reply at each stage. A single one of `stages` is drawn large."""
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
    trained += f" Seed {runs[0].seed}. {WITH_VISION * first.vision}"
    collage.figure.footnote([trained, *(row[0].caveats for row in rows)])
    return collage.finish()


def _pick(reply: Reply) -> Pick:
    return Pick(reply.box, reply.category or "nothing found", PICKED)


def _title(collage: Collage, reply: Reply, more: str) -> None:
    collage.text(8, 5, " ".join(quoted(reply.expression, 56, 1)) + more, size=12, weight="bold")
    unknown = reply.unknown_words and f"   Unknown words: {', '.join(reply.unknown_words)[:36]}."
    found = "Purple: the pick." if reply.candidates else "No object that the model knows was found."
    collage.text(8, 27, f"{found}{unknown or ''}   {note_on_cut(reply.unread_words)}".strip())


def thumbnail_of(photograph: Photograph, width: int, height: int) -> Thumbnail:
    size, scale = fit(photograph.record, width, height)
    return Thumbnail(photograph.small.resize(size, PIL.Image.Resampling.BILINEAR), scale)
