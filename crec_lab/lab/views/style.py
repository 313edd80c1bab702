"""One look for every figure."""

import base64
import io
import textwrap
import warnings
import zlib
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib.style
import PIL.Image
from matplotlib import rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnchoredText

from crec_lab.lab.methods import SYNONYMS
from crec_lab.lab.runs.names import provenance, training_caveats
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.theme import style_for

P = ParamSpec("P")
T = TypeVar("T")

# Okabe and Ito's palette for the main methods, Paul Tol's muted one for the rest. Both are made
# for colour-blind readers; the markers tell the methods apart in grey too.
_LOOKS = {
    "joint": ("ink", "*"),
    "frozen": ("#AAAAAA", "|"),
    "finetune": ("#D55E00", "o"),
    "mas": ("#009E73", "s"),
    "ewc": ("#E69F00", "^"),
    "gdumb": ("#CC79A7", "v"),
    "dmm": ("#0072B2", "D"),
    "er": ("#56B4E9", "P"),
    "dmm++": ("#7B3FBF", "d"),
    "lexicon": ("#AA3377", "p"),
    "experts": ("#00857C", "h"),
    "lwf": ("#8C6D31", "H"),
    "si": ("#6B8E23", "8"),
    "agem": ("#EE8866", "1"),
    "der++": ("#5577AA", "x"),
    "w-im": ("#999933", "<"),
    "n-em": ("#882255", ">"),
    "m-em": ("#332288", "X"),
    "n-im+n-em": ("#44AA99", "h"),
}
_OTHER_COLOURS = ("#AA4499", "#117733", "#CC6677", "#777777", "#663333", "#225555", "#666633")
_OTHER_MARKERS = "pHd8P<>X^vs"

RIGHT, WRONG, TARGET, NEUTRAL = "#0072B2", "#D55E00", "#F0E442", "#999999"
PICKED = "#8A1FC2"  # where nobody knows the right answer
MODULE_COLOURS = {"subject": "#332288", "location": "#117733", "relation": "#AA4499"}
WIDTH, DPI = 8.4, 100  # fits a JupyterLab cell in a window of 1280 pixels
FOOTNOTE_CHARACTERS, LINE_INCHES = 130, 0.145
LEGEND_CHARACTERS = 16

_FILL = "display:block;margin:0;max-width:100%"
_PLAIN_TEXT = {"text.parse_math": False, "text.usetex": False}  # a user's "$x^2$" is text
_LOOK: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#E5E5E5",
    "axes.axisbelow": True,
    "legend.frameon": False,
}


def look_of(method: str, among: Iterable[str] = ()) -> tuple[str, str]:
    """The colour and marker go by the name, unless an earlier method of `among` has that colour."""
    free, looks = list(_OTHER_COLOURS), {}
    for name in dict.fromkeys([*among, method]):
        if not (look := _LOOKS.get(SYNONYMS.get(name, name))):
            number, free = zlib.crc32(name.encode()), free or list(_OTHER_COLOURS)
            wanted = _OTHER_COLOURS[number % 7]
            look = wanted if wanted in free else free[0], _OTHER_MARKERS[number % 11]
            free.remove(look[0])
        looks[name] = look
    colour, marker = looks[method]
    return rcParams["text.color"] if colour == "ink" else colour, marker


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


def as_html(figure: Figure, encoded_png: str) -> str:
    name, style = style_for(figure)
    image = f'<img style="{_FILL}" src="data:image/png;base64,{encoded_png}">'
    return f'{style}<div class="{name}">{image}</div>'


class Picture(Figure):
    """A figure that shows itself in a notebook. pyplot never sees it, so none stays open."""

    def __init__(self, height: float) -> None:
        super().__init__(figsize=(scaled(WIDTH), scaled(height)), dpi=DPI)
        self.set_layout_engine("none")  # the margins are set by hand
        self.photographs: list[tuple[float, ...]] = []  # boxes, as shares of the figure

    def png(self) -> bytes:
        return png(self)

    def _repr_png_(self) -> bytes:
        return self.png()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        encoded = base64.b64encode(self.png()).decode()
        return {"image/png": encoded, "text/html": as_html(self, encoded)}

    def margins(self, left: float, right: float, top: float, bottom: float, **gaps: float) -> None:
        """In inches. Automatic layout would double the time that a control takes to answer."""
        width, height = self.get_size_inches() / scaled(1)
        self.subplots_adjust(
            left / width, bottom / height, 1 - right / width, 1 - top / height, **gaps
        )

    def footnote(self, notes: Iterable[str], room: int = 2) -> None:
        """The figure has room for so many lines, and grows downwards if the notes need more."""
        lines = [line for note in notes for line in textwrap.wrap(note, FOOTNOTE_CHARACTERS)]
        if len(lines) > room:
            self._grow(scaled(LINE_INCHES) * (len(lines) - room))
        bottom = 0.06 / self.get_figheight()
        self.text(0.01, bottom, "\n".join(lines), size=scaled(8.5), alpha=0.8, va="bottom")

    def credit(self, runs: Run | Iterable[Run], split: str = "") -> None:
        runs = [runs] if isinstance(runs, Run) else list(runs)
        measured_on, *caveats = provenance(runs, split)
        self.footnote([f"{measured_on} {_seeds(runs)}", " ".join(caveats)])

    def _grow(self, inches: float) -> None:
        kept = self.get_figheight() / (self.get_figheight() + inches)
        self.set_figheight(self.get_figheight() + inches)
        for axes in self.axes:
            left, bottom, width, height = axes.get_position().bounds
            axes.set_position((left, 1 - kept * (1 - bottom), width, kept * height))
        self.photographs = [(x, kept * y, w, kept * h) for x, y, w, h in self.photographs]


class Panel:
    """The axes that the user gave, or else the only axes of a new picture."""

    def __init__(self, ax: Axes | None, height: float, margins: tuple[float, ...]) -> None:
        self.picture = None
        if ax is None:
            self.picture = Picture(height)
            self.picture.margins(*margins)
            ax = self.picture.add_subplot()
        self.axes = ax

    def legend(self, above: bool = False) -> None:
        if not self.picture:
            self.axes.legend(frameon=True)
        elif above:
            self.picture.legend(loc="upper center", ncols=3)
        else:
            for text in self.axes.legend(loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
                text.set_text(_in_short_lines(text.get_text()))

    def finish(self, runs: Run | Iterable[Run] | None = None, split: str = "") -> Figure:
        runs = [runs] if isinstance(runs, Run) else list(runs or [])
        if self.picture and runs:
            self.picture.credit(runs, split)
        elif caveats := training_caveats(runs):  # the user's figure has no room for a footnote
            note = "\n".join(f"{method}: {caveat}" for method, caveat in caveats.items())
            self.axes.add_artist(AnchoredText(note, "lower right", prop={"size": scaled(8.5)}))
        if not self.picture:  # the user's axes made these texts before _PLAIN_TEXT was in force
            axes = self.axes
            labels = axes.title, axes.xaxis.label, axes.yaxis.label
            for text in (*labels, *axes.get_xticklabels(), *axes.get_yticklabels()):
                text.set(parse_math=False, usetex=False)
        return self.axes.figure.figure  # the whole figure, if the axes are in a part of one


def short_name(task: str) -> str:
    """ "indoor+appliance+furniture" becomes "indoor etc."; a short name stays."""
    first, *others = task.split("+")
    return f"{first} etc." if others and len(task) > 12 else task


def legend_label(method: str) -> str:
    """matplotlib leaves a label that starts with an underscore out of the legend."""
    return f" {method}" if method.startswith("_") else method


def _in_short_lines(label: str) -> str:
    """Breaks a name with options into lines that fit the margin beside a chart."""
    if len(label) <= LEGEND_CHARACTERS or "(" not in label:
        return label
    spaced = label.replace("(", " (").replace("=", "= ")
    return textwrap.fill(spaced, LEGEND_CHARACTERS).replace("= ", "=").replace("  ", " ")


def _seeds(runs: list[Run]) -> str:
    of_method = {run.method: {r.seed for r in runs if r.method == run.method} for run in runs}
    methods_with: dict[str, list[str]] = {}
    for method, seeds in of_method.items():
        listed = f"{'Seeds' if len(seeds) > 1 else 'Seed'} {', '.join(map(str, sorted(seeds)))}"
        methods_with.setdefault(listed, []).append(method)
    if len(methods_with) == 1:
        return f"{listed}."
    return " ".join(f"{seeds}: {', '.join(names)}." for seeds, names in methods_with.items())


def row_label(method: str) -> str:
    """Fits the margin of a bar chart: a long name's options go on a second line."""
    lines = method.replace("(", "\n(", 1).splitlines() if len(method) > 14 else [method]
    return "\n".join(line if len(line) <= 16 else f"{line[:7]}…{line[-8:]}" for line in lines)
