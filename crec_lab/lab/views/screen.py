"""A widget that shows one figure after another."""

import base64

import ipywidgets as widgets
from matplotlib.figure import Figure

from crec_lab.lab.views.style import png
from crec_lab.lab.views.theme import as_html, style_for

SAVED = "<p><i>This is a saved picture. Run the notebook to get its controls.</i></p>"
AROUND_THE_FIGURE = 255  # pixels of JupyterLab's bars and an explorer's controls
SMALLEST = 0.75  # a figure shrinks to fit a low window, but stays readable
_OUTPUT = ".jp-OutputArea-child"
# Where a widget has lost its kernel, its still replaces JupyterLab's error.
_LOST = f"{_OUTPUT}:not(:has(.widget-box))"
_STILL_CSS = (
    f"{_LOST}:has(+{_OUTPUT} .crec-lab-still){{display:none}}"
    f"{_LOST}+{_OUTPUT} .crec-lab-still{{display:block}}"
)


class Screen(widgets.Box):
    def __init__(self) -> None:
        self.image = widgets.Image(format="png", layout={"max_width": "100%", "margin": "0"})
        self.css = widgets.HTML(layout={"display": "none"})
        super().__init__([self.image, self.css], layout={"align_items": "flex-start"})
        name = f"crec-lab-{self.model_id}"
        self.add_class(name)
        self.name = name
        self.figure: Figure | None = None

    def show(self, figure: Figure | None) -> None:
        self.figure, self.image.layout.display = figure, None if figure else "none"
        css = f"<style>.{self.name}-still{{display:none}}</style>"
        if figure:
            lowest = SMALLEST * figure.bbox.height
            self.image.layout.max_height = f"max(100vh - {AROUND_THE_FIGURE}px, {lowest:.0f}px)"
            self.image.value, css = png(figure), css + style_for(figure, self.name)[1]
        self.css.value = css

    def still(self, above: str, below: str) -> dict[str, str]:
        """The figure between two pieces of HTML, as a plain output. The live widget hides it."""
        bundle, picture = {"text/plain": "<Picture>"}, ""
        if self.figure:
            bundle["image/png"] = base64.b64encode(self.image.value).decode()
            picture = as_html(self.figure, bundle["image/png"])
        still = (
            f'<div class="crec-lab-still {self.name}-still">{SAVED}{above}{picture}{below}</div>'
        )
        return bundle | {"text/html": f"<style>{_STILL_CSS}</style>{still}"}
