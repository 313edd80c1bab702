"""One look for every figure."""

import io
import textwrap
import warnings
import zlib
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib.style
import PIL.Image
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from crec_lab.experiments.tables import provenance
from crec_lab.methods import SYNONYMS
from crec_lab.runs.run import Run

P = ParamSpec("P")
T = TypeVar("T")

# Okabe and Ito's palette for the main methods, Paul Tol's muted one for the rest. Both are made
# for colour-blind readers; the markers tell the methods apart in grey too.
_LOOKS = {
    "joint": ("#000000", "*"),
    "finetune": ("#D55E00", "o"),
    "mas": ("#009E73", "s"),
    "ewc": ("#E69F00", "^"),
    "gdumb": ("#CC79A7", "v"),
    "dmm": ("#0072B2", "D"),
    "er": ("#56B4E9", "P"),
    "dmm++": ("#7B3FBF", "d"),
    "w-im": ("#999933", "<"),
    "n-em": ("#882255", ">"),
    "m-em": ("#332288", "X"),
    "n-im+n-em": ("#44AA99", "h"),
}
# What students write in the notebooks looks like the method that it rebuilds.
_ALIASES = SYNONYMS | {"MyEWC": "ewc", "MyWIM": "w-im", "MyMEM": "m-em", "MyDMM": "dmm"}
_OTHER_COLOURS = ("#AA4499", "#117733", "#CC6677", "#777777", "#663333", "#225555", "#666633")
_OTHER_MARKERS = "pHd8P<>X^vs"

RIGHT, WRONG, TARGET, NEUTRAL = "#0072B2", "#D55E00", "#F0E442", "#999999"
MODULE_COLOURS = {"subject": "#332288", "location": "#117733", "relation": "#AA4499"}
WIDTH, DPI = 8.4, 100  # fits a JupyterLab cell in a window of 1280 pixels

_RC: dict[Any, Any] = {
    "text.parse_math": False,  # a user's "$x^2$" is text
    "text.usetex": False,
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#E5E5E5",
    "axes.axisbelow": True,
    "legend.frameon": False,
}


def look_of(method: str) -> tuple[str, str]:
    """The colour and marker, which depend on nothing but the name."""
    number = zlib.crc32(method.encode())
    other = _OTHER_COLOURS[number % 7], _OTHER_MARKERS[number % 11]
    return _LOOKS.get(_ALIASES.get(method, method), other)


def styled(plot: Callable[P, T]) -> Callable[P, T]:
    @wraps(plot)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> T:
        with matplotlib.style.context(["default", _RC]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # an emoji shows as a box
            return plot(*args, **kwargs)

    return in_style


class Picture(Figure):
    """A figure that shows itself in a notebook. pyplot never sees it, so none stays open."""

    def __init__(self, height: float) -> None:
        super().__init__(figsize=(WIDTH, height), dpi=DPI, facecolor="white")

    @styled
    def png(self) -> bytes:
        pixels, size = FigureCanvasAgg(self).print_to_buffer()
        file = io.BytesIO()
        PIL.Image.frombuffer("RGBA", size, pixels).convert("RGB").save(
            file, "png", compress_level=1
        )
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()

    def margins(self, left: float, right: float, top: float, bottom: float, **gaps: float) -> None:
        """In inches. Automatic layout would double the time that a control takes to answer."""
        width, height = self.get_size_inches()
        self.subplots_adjust(
            left / width, bottom / height, 1 - right / width, 1 - top / height, **gaps
        )

    def credit(self, run: Run) -> None:
        measured_on, *caveats = provenance(run)
        lines = [*textwrap.wrap(measured_on, 135), *textwrap.wrap(" ".join(caveats), 135)]
        bottom = 0.06 / self.get_figheight()
        self.text(0.01, bottom, "\n".join(lines), size=8.5, color="#444444", va="bottom")


def short_name(task: str) -> str:
    """ "indoor+appliance+furniture" becomes "indoor etc."; a short name stays."""
    first, *others = task.split("+")
    return f"{first} etc." if others and len(task) > 12 else task
