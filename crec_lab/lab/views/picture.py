"""A figure that shows itself in a notebook, with a footnote on what it shows."""

import base64
import textwrap
from collections.abc import Iterable
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnchoredText

from crec_lab.lab.runs.provenance import provenance, training_caveats
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.captions import (
    describe_seeds,
    in_short_lines,
)
from crec_lab.lab.views.style import png, scaled
from crec_lab.lab.views.theme import as_html

WIDTH, DPI = 8.4, 100  # fits a JupyterLab cell in a window of 1280 pixels
FOOTNOTE_CHARACTERS, LINE_INCHES = 130, 0.145


class Picture(Figure):
    """A figure that shows itself in a notebook. pyplot never sees it, so none stays open."""

    def __init__(self, height: float) -> None:
        super().__init__(figsize=(scaled(WIDTH), scaled(height)), dpi=DPI)
        self.set_layout_engine("none")  # the margins are set by hand
        self.photographs: list[tuple[float, ...]] = []  # boxes, as shares of the figure

    def png(self) -> bytes:
        return png(self)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context({"pdf.fonttype": 42}):  # publishers refuse matplotlib's Type 3 fonts
            super().savefig(*arguments, **options)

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

    def keep_colours(self, axes: Axes) -> None:
        """Leaves those axes as they are in a dark theme, where light and dark are swapped."""
        axes.apply_aspect()
        left, bottom, width, height = axes.get_position().bounds
        self.photographs.append((left, 1 - bottom - height, width, height))

    def footnote(self, notes: Iterable[str], room: int = 2) -> None:
        """The figure has room for so many lines, and grows downwards if the notes need more."""
        lines = [line for note in notes for line in textwrap.wrap(note, FOOTNOTE_CHARACTERS)]
        if len(lines) > room:
            self._grow(scaled(LINE_INCHES) * (len(lines) - room))
        bottom = 0.06 / self.get_figheight()
        self.text(0.01, bottom, "\n".join(lines), size=scaled(8.5), alpha=0.8, va="bottom")

    def credit(self, runs: Run | Iterable[Run], split: str = "", note: str = "") -> None:
        runs = [runs] if isinstance(runs, Run) else list(runs)
        measured_on, *caveats = provenance(runs, split)
        self.footnote([note, f"{measured_on} {describe_seeds(runs)}", " ".join(caveats)])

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
                text.set_text(in_short_lines(text.get_text()))

    def finish(
        self, runs: Run | Iterable[Run] | None = None, split: str = "", note: str = ""
    ) -> Figure:
        runs = [runs] if isinstance(runs, Run) else list(runs or [])
        if self.picture and runs:
            self.picture.credit(runs, split, note)
        elif caveats := training_caveats(runs):  # the user's figure has no room for a footnote
            note = "\n".join(f"{method}: {caveat}" for method, caveat in caveats.items())
            self.axes.add_artist(AnchoredText(note, "lower right", prop={"size": scaled(8.5)}))
        if not self.picture:  # the user's axes made these texts before _PLAIN_TEXT was in force
            axes = self.axes
            labels = axes.title, axes.xaxis.label, axes.yaxis.label
            for text in (*labels, *axes.get_xticklabels(), *axes.get_yticklabels()):
                text.set(parse_math=False, usetex=False)
        return self.axes.figure.figure  # the whole figure, if the axes are in a part of one
