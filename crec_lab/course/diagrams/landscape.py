"""What a penalty does, in a model with two parameters and two quadratic losses."""

import ipywidgets as widgets
import numpy as np
from matplotlib.patches import Ellipse

from crec_lab.lab.views.explorers.explorer import Explorer, View
from crec_lab.lab.views.palette import RIGHT, WRONG, look_of
from crec_lab.lab.views.picture import Picture
from crec_lab.lab.views.style import styled

# Each loss is ½ (θ − best)ᵀ H (θ − best). Task 1 cares about θ₁ and hardly about θ₂.
ANCHOR, CURVATURE_1 = np.zeros(2), np.diag([4.0, 0.05])
BEST_2, CURVATURE_2 = np.array([2.0, 1.0]), np.array([[1.05, 1.0], [1.0, 1.05]])
IMPORTANCES = {
    "finetune": np.zeros(2),
    "plain L2": np.full(2, CURVATURE_1.diagonal().mean()),
    "ewc": CURVATURE_1.diagonal(),
}


def losses(theta: np.ndarray) -> list[np.ndarray]:
    tasks = (theta - ANCHOR, CURVATURE_1), (theta - BEST_2, CURVATURE_2)
    return [0.5 * ((away @ curvature) * away).sum(axis=-1) for away, curvature in tasks]


def descend(stiffness: np.ndarray) -> np.ndarray:
    """The path of gradient descent on task 2's loss and the penalty, from the anchor."""
    path, rate = [ANCHOR], 0.5 / (CURVATURE_2.trace() + stiffness.max())
    for _ in range(3000):
        theta = path[-1]
        path.append(theta - rate * (CURVATURE_2 @ (theta - BEST_2) + stiffness * (theta - ANCHOR)))
    return np.array(path)


@styled
def penalty(strength: float = 1.0) -> Picture:
    figure = Picture(4.3)
    figure.margins(0.7, 3.3, 0.4, 0.55)
    axes = figure.add_subplot()
    grid = np.stack(np.meshgrid(np.linspace(-1.6, 3.2, 90), np.linspace(-1, 3.6, 90)))
    for loss, colour in zip(losses(np.moveaxis(grid, 0, -1)), (RIGHT, WRONG), strict=True):
        axes.contour(*grid, loss, [0.05, 0.3, 1, 3], colors=colour, linewidths=0.7, alpha=0.7)
        axes.contourf(*grid, loss, [-1, 0.3], colors=colour, alpha=0.12)
    axes.plot([], [], color=RIGHT, lw=0.7, label="task 1's loss (shaded: low)")
    axes.plot([], [], color=WRONG, lw=0.7, label="task 2's loss (shaded: low)")
    width, height = 0.5 / np.sqrt(IMPORTANCES["ewc"])
    label = "equal penalty under ewc:\nnarrow where Ω is large"
    axes.add_patch(
        Ellipse((0, 0), width, height, fill=False, linestyle=":", ec="#777777", label=label)
    )
    for name, importance in IMPORTANCES.items():
        path, (colour, marker) = descend(strength * importance), look_of(name)
        label = "{}\nlosses {:.2f} and {:.2f}".format(name, *map(float, losses(path[-1])))
        axes.plot(*path.T, color=colour, lw=2.2, marker=marker, markevery=[-1], ms=8, label=label)
    axes.annotate("θ*, after task 1", (0, 0), (-1.5, -0.7), arrowprops={"arrowstyle": "->"})
    axes.set(xlabel="θ₁, which task 1 needs", ylabel="θ₂, which it hardly needs", ylim=(-1, 3.6))
    axes.set_title(f"Learning task 2 with λ = {strength:g}")
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), labelspacing=1)
    return figure


def explore_penalty() -> Explorer:
    """Returns a widget that shows where finetuning and two penalties end, with a slider for λ."""
    values = [0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100]
    slider = widgets.SelectionSlider(
        options=values, value=1, description="λ", continuous_update=False
    )
    caption = "Shaded: a low loss. Where the two shaded regions cross, both tasks are solved."
    return Explorer([{"strength": slider}], lambda _, strength: View(penalty(strength), caption))
