"""Boxes and arrows on a grid that is 84 units wide, with y downwards."""

from random import Random

import numpy as np
from matplotlib.patches import FancyBboxPatch, Rectangle
from numpy.typing import ArrayLike
from PIL.Image import Image

from crec_lab.lab.datasets.scenes.layout import Thing, draw
from crec_lab.lab.views.palette import NEUTRAL, PICKED
from crec_lab.lab.views.picture import WIDTH, Picture

Point = tuple[float, float]
TASK_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00")
RED_DOG = (24, 60, 54, 48)
THINGS = [
    Thing("dog", "red", RED_DOG, True),
    Thing("car", "blue", (24, 118, 54, 48), False),
    Thing("dog", "red", (210, 130, 54, 48), True),
    Thing("person", "green", (150, 24, 34, 54), False),
]


def example_scene() -> Image:
    return draw(THINGS, Random(0))


class Board:
    def __init__(self, title: str, height: float) -> None:
        self.figure = Picture(height / 10)
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set(xlim=(0, 10 * WIDTH), ylim=(height, 0))
        self.axes.set_axis_off()
        self.axes.text(1, 2, title, size=12, weight="bold", va="center")

    def box(
        self, at: Point, size: Point, text: str = "", colour: str = NEUTRAL, fill: float = 0.2
    ) -> None:
        """`at` is its centre."""
        corner = at[0] - size[0] / 2, at[1] - size[1] / 2
        shape = FancyBboxPatch(corner, *size, "round,pad=0,rounding_size=0.4")
        shape.set(edgecolor=colour, facecolor=(colour, fill))
        self.axes.add_patch(shape)
        self.text(at, text)

    def image(self, at: Point, width: float, pixels: Image, box: ArrayLike) -> None:
        """`at` is its top left corner. `box` is a candidate's, in pixels."""
        scale = width / pixels.width
        extent = at[0], at[0] + width, at[1] + scale * pixels.height, at[1]
        self.axes.imshow(pixels, extent=extent, aspect="auto")
        x, y, w, h = scale * (np.asarray(box) + (-3, -3, 6, 6)) + (*at, 0, 0)
        self.axes.add_patch(Rectangle((x, y), w, h, fill=False, color=PICKED, linewidth=2))
        shares = np.array([*at, width, scale * pixels.height]) / 10
        self.figure.photographs.append(tuple(shares / np.tile(self.figure.get_size_inches(), 2)))

    def text(self, at: Point, text: str, side: str = "center", weight: str = "normal") -> None:
        self.axes.text(*at, text, ha=side, va="center", size=9.5, weight=weight)

    def arrow(self, start: Point, end: Point) -> None:
        self.axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "#666666"})
