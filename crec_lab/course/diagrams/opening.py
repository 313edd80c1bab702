"""A real photograph, with the picks that runs on RefCOCO made. They are stored, to work offline."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib

from crec_lab.lab.analysis.photograph import read_photograph
from crec_lab.lab.support.places import bundled
from crec_lab.lab.views.figures.collage import Collage
from crec_lab.lab.views.figures.photograph_plots import thumbnail_of
from crec_lab.lab.views.figures.strip import Pick, tasks_across
from crec_lab.lab.views.palette import RIGHT, TARGET, WRONG
from crec_lab.lab.views.picture import Picture

PHOTOGRAPH = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
RECORD = bundled("data") / "measured" / "opening.json"
MEANT, SEED = "person", "0"
CREDIT = [
    "Picks recorded from runs on RefCOCO's annotations, seed 0; boxes by the detector DETR.",
    "Photograph: Grace Hopper, by the U.S. Navy (public domain), from Matplotlib's sample data.",
]


def sample_photograph() -> tuple[Path, list[list[Any]]]:
    """Returns the path of a photograph, and the boxes that DETR found in it, for `ground`."""
    return PHOTOGRAPH, _recorded()[0]["candidates"]


def problem() -> Picture:
    record, boxes = _recorded()
    picked = record["picks"]["finetune"][SEED][0]
    collage, picture = Collage(380), thumbnail_of(read_photograph(PHOTOGRAPH), 240, 280)
    collage.text(8, 5, "Grounding: which box do the words describe?", size=12, weight="bold")
    steps = f"1. “{record['expression']}”", "2. The candidates", "3. The model's pick"
    frames = [collage.photo(picture, 8 + 290 * column, 56) for column in range(len(steps))]
    for frame, step in zip(frames, steps, strict=True):
        collage.text(frame.left, 34, step, size=11)
    for frame in frames[1:]:
        collage.text(frame.left - 25, 180, "→", size=20, ha="center")
    for name, box in boxes.items():
        placed = frames[1].place(box)
        collage.pick(placed, TARGET)
        label = {"facecolor": TARGET, "pad": 1.5, "linewidth": 0}
        collage.text(placed[0] + 2, placed[1] + placed[3] - 2, name, va="bottom", bbox=label)
    collage.pick(frames[2].place(boxes[picked]), RIGHT)
    collage.figure.footnote(CREDIT)
    return collage.finish()


def forgetting() -> Picture:
    record, boxes = _recorded()

    def pick(name: str) -> Pick:
        if name == MEANT:
            return Pick(boxes[name], f"✓ {name}", RIGHT)
        return Pick(boxes[name], f"✗ {name}", WRONG)

    picks = {
        method: dict(enumerate(map(pick, by_seed[SEED]), start=1))
        for method, by_seed in record["picks"].items()
    }
    photo = partial(thumbnail_of, read_photograph(PHOTOGRAPH))
    collage = tasks_across(picks, record["tasks"], photo, None)
    collage.text(8, 5, f"“{record['expression']}”", size=12, weight="bold")
    collage.text(
        8, 27, "Two models learn five groups of objects in turn, and are asked after each."
    )
    collage.figure.footnote(CREDIT)
    return collage.finish()


def _recorded() -> tuple[dict[str, Any], dict[str, list[float]]]:
    """The record, and its boxes by category."""
    record = json.loads(RECORD.read_bytes())
    return record, {name: box for *box, name in record["candidates"]}
