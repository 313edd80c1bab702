"""Boxes and arrows on a grid that is 84 units wide, with y downwards."""

from matplotlib.patches import FancyBboxPatch

from crec_lab.lab.views.palette import NEUTRAL
from crec_lab.lab.views.picture import WIDTH, Picture

Point = tuple[float, float]
TASK_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00")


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

    def text(self, at: Point, text: str, side: str = "center", weight: str = "normal") -> None:
        self.axes.text(*at, text, ha=side, va="center", size=9.5, weight=weight)

    def arrow(self, start: Point, end: Point) -> None:
        self.axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "#666666"})
