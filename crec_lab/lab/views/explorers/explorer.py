"""What all explorers share: controls above a picture that follows them."""

import html
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from crec_lab.errors import InputError
from crec_lab.lab.views.screen import Screen


class View(NamedTuple):
    figure: Figure | None
    caption: str = ""  # plain text
    table: Sequence[Sequence[str]] = ()  # rows of plain text


class Explorer(widgets.VBox):
    """`controls` holds the widgets by name, and `figure` the figure on show."""

    def __init__(self, rows: list[dict[str, widgets.Widget]], draw: Callable[..., View]) -> None:
        """`draw` gets each control's value under its name."""
        self.controls = {name: control for row in rows for name, control in row.items()}
        self.figure: Figure | None = None
        self.screen, self.caption, self.table = Screen(), widgets.HTML(), widgets.HTML()
        self.image = self.screen.image
        self._draw, self._drawing = draw, False
        self._stills: list[Any] = []  # the outputs that hold them
        self._page: str | None = None  # only the page that showed a still can change it
        indirect = widgets.Play | widgets.FileUpload  # these act through another control
        self._inputs = {n: c for n, c in self.controls.items() if not isinstance(c, indirect)}
        for control in self._inputs.values():
            control.style.description_width = "initial"
            control.observe(self.refresh, "value")
        boxes = [widgets.HBox(list(row.values()), layout=_ROW) for row in rows]
        super().__init__([*boxes, self.caption, self.screen, self.table])
        self.refresh()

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

    def refresh(self, _change: object = None) -> None:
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
        caption = view.caption + (RELOADED if self._page not in (None, _browser_page()) else "")
        self.caption.value = f'<div style="line-height:1.4">{html.escape(caption)}</div>'
        self.screen.show(view.figure)
        self.table.value = _as_html(view.table) if view.table else ""
        for output in filter(None, self._stills):
            output.update(self._still(), raw=True)

    def _ipython_display_(self, **_: Any) -> None:
        """The widget, and then its still, which is all that a saved notebook or GitHub can show."""
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        display({"text/plain": "<Explorer>", WIDGET_VIEW: view}, raw=True)
        self._stills.append(display(self._still(), raw=True, display_id=True))
        self._page = _browser_page()

    def _still(self) -> dict[str, str]:
        return self.screen.still(self.caption.value, self.table.value)


WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
RELOADED = " Since the page was reloaded, saving keeps an older picture. Run the cell again first."
_ROW = {"flex_flow": "row wrap", "grid_gap": "2px 12px"}


def _browser_page() -> str | None:
    """An id of the page that sent the kernel its latest request."""
    return getattr(get_ipython(), "parent_header", {}).get("header", {}).get("session")


def _as_html(table: Sequence[Sequence[str]]) -> str:
    cell = '<td style="padding:0 9px;text-align:right;line-height:1.3">{}</td>'.format
    rows = ("".join(cell(html.escape(text)) for text in row) for row in table)
    return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"


def text(description: str, hint: str, value: str = "") -> widgets.Text:
    options = {"continuous_update": False, "layout": {"width": "420px"}}
    return widgets.Text(value, description=description, placeholder=hint, **options)


def method_ticks(methods: Iterable[str], ticked: Iterable[str]) -> dict[str, widgets.Checkbox]:
    return {f"show {method}": checkbox(method, method in ticked) for method in methods}


def ticked_methods(values: dict[str, bool]) -> list[str]:
    if not (methods := [name.removeprefix("show ") for name, value in values.items() if value]):
        raise InputError("Tick at least one method.")
    return methods


def bands_of_five(stages: int) -> list[tuple[str, tuple[int, ...]]]:
    """Options for a dropdown: five tiles across are as small as a box can be seen in."""
    bands = [range(start, min(start + 5, stages + 1)) for start in range(1, stages + 1, 5)]
    return [(f"{band[0]} to {band[-1]}", tuple(band)) for band in bands]


def dropdown(description: str, options: Iterable[Any], **more: Any) -> widgets.Dropdown:
    layout = {"width": "max-content"}
    return widgets.Dropdown(description=description, options=list(options), layout=layout, **more)


def checkbox(description: str, value: bool) -> widgets.Checkbox:
    return widgets.Checkbox(value, description=description, indent=False, layout={"width": "auto"})


def slider(description: str, low: int, high: int, value: int) -> widgets.IntSlider:
    return widgets.IntSlider(value, low, high, description=description, continuous_update=False)
