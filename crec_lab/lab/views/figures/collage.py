"""Many photographs with boxes and captions on one figure, placed in pixels.

One Axes for each photograph would take seconds to draw; this takes one for all.
"""

import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.collections import PolyCollection
from numpy.typing import ArrayLike
from PIL import ImageDraw, ImageFont

from crec_lab.benchmark import Benchmark
from crec_lab.data.boxes import iou
from crec_lab.data.dataset import Dataset, Image
from crec_lab.lab.datasets.photos import MissingPhotoError, open_photo
from crec_lab.lab.datasets.tasks import short_name
from crec_lab.lab.views.palette import TARGET, look_of
from crec_lab.lab.views.picture import DPI, WIDTH, Picture

COLLAGE_WIDTH = round(WIDTH * DPI)
TILE_WIDTH, TILE_HEIGHT, TILES_ACROSS = 198, 148, 4
BLANK = "#F2F2F2"


class Frame(NamedTuple):
    """Where a photograph went."""

    left: int
    top: int
    scale: float

    def place(self, xywh: ArrayLike) -> np.ndarray:
        return np.asarray(xywh) * self.scale + [self.left, self.top, 0, 0]


class Thumbnail(NamedTuple):
    pixels: PIL.Image.Image
    scale: float  # from the photograph's own pixels
    labels: PIL.Image.Image | None = None  # a transparent layer, which goes above the frames


class Backdrop(Artist):
    """Fills its Axes with an image. imshow would resample it, even where the sizes agree."""

    def __init__(self, image: PIL.Image.Image, zorder: float) -> None:
        super().__init__()
        self.image, self.zorder = image.convert("RGBA"), zorder

    def draw(self, renderer: Any) -> None:
        assert self.axes is not None
        area, zoom = self.axes.get_window_extent(), renderer.get_image_magnification()
        image = self.image.resize((round(area.width * zoom), round(area.height * zoom)))
        context = renderer.new_gc()
        renderer.draw_image(context, area.x0, area.y0, np.array(image)[::-1])
        context.restore()


class Collage:
    def __init__(self, height: int) -> None:
        self.figure = Picture(height / DPI)
        self.canvas = PIL.Image.new("RGB", (COLLAGE_WIDTH, height), "white")
        self.labels = PIL.Image.new("RGBA", self.canvas.size)
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.shapes: list[tuple[Any, ...]] = []
        self.photos: list[tuple[int, ...]] = []  # where each lies

    def photo(self, picture: Thumbnail, left: int, top: int) -> Frame:
        self.canvas.paste(picture.pixels, (left, top))
        if picture.labels:
            self.labels.paste(picture.labels, (left, top))
        self.photos.append((left, top, *picture.pixels.size))
        sizes = np.tile(self.canvas.size, 2)
        self.figure.photographs.append(tuple((left, top, *picture.pixels.size) / sizes))
        return Frame(left, top, picture.scale)

    def pick(self, xywh: ArrayLike, colour: str, dashed: bool = False) -> None:
        """Thick, and on white, so that it stands out from any photograph and any other box."""
        widened = self._within(xywh, 2, margin=5)  # so that it hides none of a small object
        self.rectangle(widened, "white", 3.6)
        self.rectangle(widened, colour, 2.4, dashed)

    def method_label(self, x: float, y: float, label: str, method: str) -> None:
        self.rectangle((x, y + 1, 6, 12), fill=look_of(method)[0])
        self.text(x + 10, y, label, weight="bold")

    def ranks(self, boxes: Sequence[Any]) -> None:
        """Numbers the boxes from 1. Each number touches its box, where the picture is plainest."""
        taken, around = [(0, 0, 0, 0)], np.reshape(boxes, (-1, 4)) + (-6, -6, 12, 12)

        def clutter(place: tuple[int, ...]) -> tuple[Any, ...]:
            """Whether it covers a number or a label, how many boxes are near, and its contrast."""
            area = (place[0], place[1], place[0] + place[2], place[1] + place[3])
            covers = iou(taken, place).any() or bool(self.labels.crop(area).getbbox())
            contrast = np.array(self.canvas.crop(area)).std(axis=(0, 1)).sum()
            return covers, np.count_nonzero(iou(around, place)), contrast

        for rank, (x, y, w, h) in enumerate(boxes, start=1):
            if min(w, h) < 60:  # a number inside would hide the object
                spots = [(left, top) for left in (x - 15, x + w + 3) for top in (y, y + h - 16)]
                spots += [(left, top) for left in (x, x + w - 13) for top in (y - 17, y + h + 2)]
            else:
                spots = [(x + right, y + down) for right in (3, 17, 31) for down in (3, 20, 37)]
            first, last = self._corners_around((x, y, w, h))
            corners = np.clip(spots, first + 2, last - (15, 18)).astype(int)
            taken.append(min(((*corner, 13, 16) for corner in corners), key=clutter))
            label = {"facecolor": "white", "pad": 1, "linewidth": 0.5}
            self.text(taken[-1][0] + 1, taken[-1][1] + 1, str(rank), bbox=label, size=8.5)

    def rectangle(
        self,
        xywh: Any,
        edge: Any = "none",
        width: float = 0,
        dashed: bool = False,
        fill: Any = "none",
    ) -> None:
        x, y, w, h = xywh
        corners = [(x, y), (x + w, y), (x + w, y + h), (x, y + h)]
        self.shapes.append((corners, edge, width, (0, (2, 1)) if dashed else "solid", fill))

    def target(self, xywh: ArrayLike) -> None:
        """Yellow on black, which shows on any photograph. It lies just outside a chosen box."""
        widened = self._within(xywh, 6, margin=2)
        self.rectangle(widened, "black", 2.6)
        self.rectangle(widened, TARGET, 1.5)

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        style = {"va": "top", "size": 9.5, **style}
        self.axes.text(x, y, text, **style)

    def tile(
        self, dataset: Dataset, position: int, top: int, example_id: int, notes: list[str]
    ) -> Frame:
        """One of a gallery: an example's photograph and target, its expression, and notes."""
        example = dataset.examples[example_id]
        row, column = divmod(position, TILES_ACROSS)
        left, top = 8 + 208 * column, top + row * tile_pitch(len(notes))
        frame = self.photo(thumbnail(dataset, example.image, TILE_WIDTH, TILE_HEIGHT), left, top)
        self.target(frame.place(dataset.objects.xywh[example.region]))
        self.text(
            left, top + TILE_HEIGHT + 5, "\n".join([*quoted(example.text, 26, 2), *notes]), size=9
        )
        return frame

    def _within(self, xywh: ArrayLike, widening: int, margin: int) -> np.ndarray:
        x, y, w, h = np.asarray(xywh)
        corners = [(x - widening, y - widening), (x + w + widening, y + h + widening)]
        lowest, highest = self._corners_around(xywh)
        first, last = np.clip(corners, lowest + margin, highest - margin)
        return np.append(first, last - first)

    def _corners_around(self, xywh: ArrayLike) -> np.ndarray:
        """Those of the box's photograph, so that its frame and number cover no caption."""
        overlaps = iou(self.photos, np.asarray(xywh) + [-1, -1, 2, 2])
        x, y, w, h = self.photos[overlaps.argmax() if overlaps.any() else -1]
        return np.array([(x, y), (x + w, y + h)])

    def finish(self) -> Picture:
        if self.shapes:
            corners, edges, widths, styles, fills = map(list, zip(*self.shapes, strict=True))
            shapes = PolyCollection(
                corners, edgecolors=edges, linewidths=widths, linestyles=styles, facecolors=fills
            )
            self.axes.add_collection(shapes, autolim=False)
        self.axes.add_artist(Backdrop(self.canvas, zorder=0))
        if self.labels.getbbox():
            self.axes.add_artist(Backdrop(self.labels, zorder=2))
        self.axes.set(xlim=(0, self.canvas.width), ylim=(self.canvas.height, 0))
        return self.figure


def tile_pitch(notes: int) -> int:
    return TILE_HEIGHT + 46 + 15 * notes


def quoted(text: str, width: int, lines: int) -> list[str]:
    return textwrap.wrap(f"“{text}”", width, max_lines=lines, placeholder=" …”")


def example_title(benchmark: Benchmark, example: int, expression: str | None) -> str:
    """The words, and the task that they belong to. Typed words belong to none."""
    if expression is not None:
        return " ".join(quoted(expression, 56, 1))
    tasks = enumerate(benchmark.tasks, start=1)
    item = benchmark.dataset.examples[example]
    split = item.split
    own = (f" (task {n}: {short_name(t.name)})" for n, t in tasks if example in t.ids[split])
    return " ".join(quoted(item.text, 38, 1)) + next(own, "")


def fit(image: Image, width: int, height: int) -> tuple[tuple[int, int], float]:
    """The size at which the image fills that room, and its scale."""
    scale = min(width / image.width, height / image.height)
    return (max(1, round(image.width * scale)), max(1, round(image.height * scale))), scale


def thumbnail(dataset: Dataset, position: int, width: int, height: int) -> Thumbnail:
    """The photograph; without one, its labelled boxes on a blank canvas."""
    image = dataset.images[position]
    size, scale = fit(image, width, height)
    try:
        pixels = open_photo(dataset, image).resize(size, PIL.Image.Resampling.BILINEAR)
    except MissingPhotoError:
        return _labelled_boxes(dataset, position, size, scale)
    return Thumbnail(pixels, scale)


def _labelled_boxes(
    dataset: Dataset, position: int, size: tuple[int, int], scale: float
) -> Thumbnail:
    canvas, labels = PIL.Image.new("RGB", size, BLANK), PIL.Image.new("RGBA", size)
    rows, pen = dataset.objects.of_image(position), ImageDraw.Draw(labels)
    boxes, categories = dataset.objects.xywh[rows] * scale, dataset.objects.category[rows]
    for x, y, w, h in boxes:
        ImageDraw.Draw(canvas).rectangle((x, y, x + w, y + h), outline="#BBBBBB")
    taken = [(0.0, 0.0, 0.0, 0.0)]
    for row in np.argsort(-boxes[:, 2] * boxes[:, 3]):  # where labels collide, the larger box wins
        (x, y, w, _), name = boxes[row], dataset.categories[categories[row]].name
        label = x + 3, min(y + 2, size[1] - 13), 6.0 * len(name), 12.0
        if w >= 20 and not iou(taken, label).any():
            pen.text(label[:2], name, "#333333", _label_font(), stroke_width=2, stroke_fill=BLANK)
            taken.append(label)
    return Thumbnail(canvas, scale, labels)


@cache
def _label_font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(font_manager.findfont("DejaVu Sans")), 10)
