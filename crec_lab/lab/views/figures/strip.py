"""One image, many times over: the box that each method picks after each task."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from crec_lab.lab.datasets.tasks import short_name
from crec_lab.lab.views.captions import cut
from crec_lab.lab.views.figures.collage import COLLAGE_WIDTH, Collage, Thumbnail

TOP, HEADING, CAPTION, NOTE, FOOT, ROW_LABEL = 50, 20, 22, 16, 42, 112  # pixels
MOST_COLUMNS, TALLEST, LINE = 5, 300, 18
MOST_ROWS = 3  # in an explorer; more would not fit a laptop's screen


class Pick(NamedTuple):
    box: ArrayLike | None
    label: str
    colour: str
    dashed: bool = False
    note: str = ""  # on a second line


Picks = dict[str, dict[int, Pick]]  # by method and stage; a joint run has only the stage 0
Photo = Callable[[int, int], Thumbnail]  # from the width and the height of a tile


def tasks_across(
    picks: Picks, tasks: Sequence[str], photo: Photo, target: ArrayLike | None
) -> Collage:
    """Methods as rows and tasks as columns. Over five tasks continue in a band below."""
    stages = sorted({stage for row in picks.values() for stage in row} - {0})
    bands = [stages[start:][:MOST_COLUMNS] for start in range(0, len(stages) or 1, MOST_COLUMNS)]
    pitch = (COLLAGE_WIDTH - ROW_LABEL) // max(2, len(bands[0]))
    picture = photo(pitch - 8, min(pitch - 8, 216 if len(picks) < MOST_ROWS else 170))
    caption = _caption_height(pick for row in picks.values() for pick in row.values())
    row_pitch, y = picture.pixels.height + caption, TOP
    continual = [method for method, row in picks.items() if 0 not in row]
    rows = [continual] * (len(bands) - 1) + [list(picks)]
    collage = Collage(TOP + sum(HEADING + row_pitch * len(methods) for methods in rows) + FOOT)
    for band, methods in zip(bands, rows, strict=True):
        for column, stage in enumerate(band):
            _heading(collage, ROW_LABEL + column * pitch, y, stage, tasks, pitch)
        y += HEADING
        for method in methods:
            label = "\n".join(textwrap.wrap(method, 11, max_lines=4))
            collage.method_label(8, y + picture.pixels.height / 2 - 8, label, method)
            for column, stage in enumerate(band if method in continual else [0]):
                _tile(collage, picture, ROW_LABEL + column * pitch, y, picks[method][stage], target)
            if method not in continual:
                collage.text(ROW_LABEL + pitch, y + 8, "trained once, on all tasks together")
            y += row_pitch
    return collage


def numbered_across(
    picks: Picks, tasks: Sequence[str], photo: Photo, target: ArrayLike | None
) -> Collage:
    """For many methods: one tile a task, with its picks numbered, above a line for each method."""
    stages = sorted({stage for row in picks.values() for stage in row} - {0}) or [len(tasks)]
    pitch = (COLLAGE_WIDTH - ROW_LABEL) // min(MOST_COLUMNS, max(2, len(stages)))
    picture = photo(pitch - 8, min(pitch - 8, 216))
    heights = [LINE + NOTE * any(pick.note for pick in row.values()) for row in picks.values()]
    band_pitch = HEADING + picture.pixels.height + 8 + sum(heights)
    collage = Collage(TOP + band_pitch * -(-len(stages) // MOST_COLUMNS) + FOOT)
    for position, stage in enumerate(stages):
        band, column = divmod(position, MOST_COLUMNS)
        x, y = ROW_LABEL + column * pitch, TOP + band * band_pitch
        _heading(collage, x, y, stage, tasks, pitch)
        frame, boxes = collage.photo(picture, x, y + HEADING), []
        if target is not None:
            collage.target(frame.place(target))
        for row, (method, own) in enumerate(picks.items()):
            pick, number = own.get(stage) or own[0], ""
            if pick.box is not None:
                if (box := frame.place(pick.box).tolist()) not in boxes:
                    boxes.append(box)
                    collage.pick(box, pick.colour, pick.dashed)
                number = f"{boxes.index(box) + 1}  "
            line = y + HEADING + picture.pixels.height + 5 + sum(heights[:row])
            collage.text(x, line, number + pick.label, color=pick.colour, size=9)
            if pick.note:
                collage.text(x, line + NOTE, pick.note, size=9)
            if not column:
                collage.method_label(8, line, cut(method, 11), method)
        collage.ranks(boxes)
    return collage


def methods_across(picks: dict[str, Pick], photo: Photo, target: ArrayLike | None) -> Collage:
    """One stage, in tiles that grow as there are fewer methods."""
    columns = min(MOST_COLUMNS + 1, len(picks))
    pitch = (COLLAGE_WIDTH - 8) // columns
    picture = photo(pitch - 8, min(pitch - 8, TALLEST))
    row_pitch = HEADING + picture.pixels.height + _caption_height(picks.values())
    collage = Collage(TOP + row_pitch * -(-len(picks) // columns) + FOOT)
    for position, (method, pick) in enumerate(picks.items()):
        x, y = 8 + position % columns * pitch, TOP + position // columns * row_pitch
        collage.method_label(x, y, cut(method, pitch // 10), method)
        _tile(collage, picture, x, y + HEADING, pick, target)
    return collage


def _heading(collage: Collage, x: int, y: int, stage: int, tasks: Sequence[str], room: int) -> None:
    name = textwrap.shorten(f"after {stage}: {short_name(tasks[stage - 1])}", room // 6)
    collage.text(x, y, name, size=8.5)


def _tile(
    collage: Collage, picture: Thumbnail, x: int, y: int, pick: Pick, target: ArrayLike | None
) -> None:
    frame = collage.photo(picture, x, y)
    if target is not None:
        collage.target(frame.place(target))
    if pick.box is not None:
        collage.pick(frame.place(pick.box), pick.colour, pick.dashed)
    collage.text(x, y + picture.pixels.height + 5, pick.label, color=pick.colour)
    if pick.note:
        collage.text(x, y + picture.pixels.height + 5 + NOTE, pick.note, size=9)


def _caption_height(picks: Iterable[Pick]) -> int:
    return CAPTION + NOTE if any(pick.note for pick in picks) else CAPTION
