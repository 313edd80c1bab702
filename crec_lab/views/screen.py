"""A widget that shows one figure after another."""

import ipywidgets as widgets
from matplotlib.figure import Figure

from crec_lab.views.style import png
from crec_lab.views.theme import style_for


class Screen(widgets.Box):
    def __init__(self) -> None:
        self.image = widgets.Image(format="png", layout={"max_width": "100%", "margin": "0"})
        self.css = widgets.HTML(layout={"display": "none"})
        super().__init__([self.image, self.css], layout={"align_items": "flex-start"})
        self.add_class(name := f"crec-lab-{self.model_id}")
        self.name = name

    def show(self, figure: Figure | None) -> None:
        self.image.layout.display = None if figure else "none"
        if figure:
            self.image.value, self.css.value = png(figure), style_for(figure, self.name)[1]
