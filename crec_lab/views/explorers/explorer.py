"""What all explorers share: controls above a picture that follows them."""

import base64
import html
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import ipywidgets as widgets
from matplotlib.figure import Figure

from crec_lab._support.errors import InputError
from crec_lab.views.style import png


class View(NamedTuple):
    figure: Figure | None
    caption: str = ""  # plain text


class Explorer(widgets.VBox):
    """`controls` holds the widgets by name, and `figure` the figure on show."""

    def __init__(self, rows: list[dict[str, widgets.Widget]], draw: Callable[..., View]) -> None:
        """`draw` gets each control's value under its name."""
        self.controls = {name: control for row in rows for name, control in row.items()}
        self.figure: Figure | None = None
        self.image = widgets.Image(
            format="png", layout={"max_width": "100%", "margin": "0", "align_self": "flex-start"}
        )
        self.caption = widgets.HTML()
        self._draw, self._drawing = draw, False
        # A play button only moves its slider.
        self._inputs = {n: c for n, c in self.controls.items() if not isinstance(c, widgets.Play)}
        for control in self._inputs.values():
            control.style.description_width = "initial"
            control.observe(self._refresh, "value")
        boxes = [widgets.HBox(list(row.values()), layout=_ROW) for row in rows]
        super().__init__([*boxes, self.caption, self.image])
        self._refresh()

    def show_only(self, shown: Iterable[str], among: Iterable[str]) -> None:
        """Hides those of the controls that the current view ignores."""
        shown = set(shown)
        for name in among:
            self.controls[name].layout.display = None if name in shown else "none"

    def limit(self, slider: str, highest: int) -> int:
        """Ends the slider there, and returns its value."""
        self.controls[slider].max = max(1, highest)
        return self.controls[slider].value

    def page_of(self, items: list[int], size: int) -> list[int]:
        """The items on the page that the "page" slider shows."""
        page = self.limit("page", -(-len(items) // size))
        return items[(page - 1) * size :][:size]

    def _refresh(self, _change: object = None) -> None:
        if self._drawing:  # a view may adjust the controls; one drawing covers that
            return
        self._drawing = True
        try:
            view = self._draw(
                self, **{name: control.value for name, control in self._inputs.items()}
            )
        except InputError as error:
            view = View(None, str(error))
        finally:
            self._drawing = False
        self.figure = view.figure
        self.caption.value = f'<div style="line-height:1.4">{html.escape(view.caption)}</div>'
        self.image.layout.display = None if view.figure else "none"
        if view.figure:
            self.image.value = png(view.figure)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        """Where widgets do not run, as on GitHub, a reader sees the picture."""
        bundle = super()._repr_mimebundle_(**kwargs) | {"text/plain": "<Explorer>"}
        if self.figure:
            bundle["image/png"] = base64.b64encode(self.image.value).decode()
        return bundle


_ROW = {"flex_flow": "row wrap", "grid_gap": "2px 12px"}


def dropdown(description: str, options: Iterable[Any], **more: Any) -> widgets.Dropdown:
    layout = {"width": "max-content"}
    return widgets.Dropdown(description=description, options=list(options), layout=layout, **more)


def checkbox(description: str, value: bool) -> widgets.Checkbox:
    return widgets.Checkbox(value, description=description, indent=False, layout={"width": "auto"})


def slider(description: str, low: int, high: int, value: int) -> widgets.IntSlider:
    return widgets.IntSlider(value, low, high, description=description, continuous_update=False)
