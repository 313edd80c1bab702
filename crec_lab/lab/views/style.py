"""One look for every figure."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib.style
import PIL.Image
from matplotlib import rcParams, rcParamsDefault
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

P = ParamSpec("P")
T = TypeVar("T")


_PLAIN_TEXT = {"text.parse_math": False, "text.usetex": False}  # a user's "$x^2$" is text
_LOOK: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#E5E5E5",
    "axes.axisbelow": True,
    "legend.frameon": False,
}


def styled(plot: Callable[P, T]) -> Callable[P, T]:
    """The lab's look, wherever the user has not chosen another in rcParams."""

    def choose() -> list[Any]:
        look: dict[Any, Any] = _LOOK | {"axes.titlesize": scaled(11)}
        return [{k: value for k, value in look.items() if rcParams[k] == rcParamsDefault[k]}]

    return _in_style(plot, choose)


def fixed_style(plot: Callable[P, T]) -> Callable[P, T]:
    """For collages of photographs, whose captions are placed by the pixel."""
    return _in_style(styled(plot), lambda: ["default"])


def _in_style(plot: Callable[P, T], choose: Callable[[], list[Any]]) -> Callable[P, T]:
    @wraps(plot)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> T:
        with matplotlib.style.context([*choose(), _PLAIN_TEXT]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # an emoji shows as a box
            return plot(*args, **kwargs)

    return in_style


def scaled(size: float) -> float:
    """Sizes are written for a font of 10 points, and grow with the user's."""
    return size * rcParams["font.size"] / 10


@styled
def png(figure: Figure) -> bytes:
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    file = io.BytesIO()
    PIL.Image.frombuffer("RGBA", size, pixels).convert("RGB").save(file, "png", compress_level=1)
    return file.getvalue()


@styled
def pdf(figure: Figure) -> bytes:
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
        figure.savefig(file := io.BytesIO(), format="pdf")
    return file.getvalue()
