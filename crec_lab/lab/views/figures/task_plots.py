"""What the tasks hold."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crec_lab.data.dataset import SPLITS, Dataset
from crec_lab.errors import require_choice
from crec_lab.lab.datasets.tasks import Grouping, count_tasks, short_name
from crec_lab.lab.views.figures.collage import TILES_ACROSS, Collage, tile_pitch
from crec_lab.lab.views.picture import Panel, Picture
from crec_lab.lab.views.style import fixed_style, scaled, styled

UNITS = ("expressions", "refs", "images")
_SHADES = {"train": "#332288", "val": "#88CCEE", "test": "#DDCC77"}


@styled
def plot_task_counts(
    dataset: Dataset, tasks: Grouping = None, unit: str = "expressions", *, ax: Axes | None = None
) -> Figure:
    """Returns a figure of each task's size in a `dataset`, drawn on `ax` if given.

    `tasks` is as in `load_benchmark`. `unit` is "expressions", "refs" or "images".
    """
    require_choice("unit", unit, UNITS)
    table = count_tasks(dataset, tasks)
    counts = table.pivot(index=["task", "name"], columns="split", values=unit)[list(SPLITS)]
    panel = Panel(ax, 1.3 + 0.36 * max(len(counts), 4), (1.5, 0.2, 0.5, 0.6))
    axes, rows, left = panel.axes, np.arange(len(counts)), np.zeros(len(counts))
    for split in SPLITS:
        axes.barh(rows, counts[split], left=left, color=_SHADES[split], label=split)
        left = left + counts[split].to_numpy()
    for row, parts in enumerate(counts.to_numpy()):
        axes.text(
            left[row], row, "  " + " / ".join(f"{n:,}" for n in parts), va="center", size=scaled(9)
        )
    axes.set_yticks(rows, [f"{number} {short_name(name)}" for number, name in counts.index])
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlim=(0, 1.4 * max(1, left.max())), ylim=(len(rows) - 0.5, -0.5), ylabel="Task")
    axes.set_xlabel(f"{unit.capitalize()} in {dataset.name}: train / val / test")
    panel.legend(above=True)
    return panel.finish()


@fixed_style
def plot_examples(dataset: Dataset, ids: Sequence[int], title: str = "") -> Picture:
    """Returns a figure of a `dataset`'s examples with these `ids`, under an optional `title`."""
    top = 50 if title else 30
    collage = Collage(top + tile_pitch(0) * -(-len(ids) // TILES_ACROSS))
    collage.text(8, 6, title, size=10.5, weight="bold")
    key = "Yellow: the target.   Dashed: a distractor of its category.   Thin: any other candidate."
    collage.text(8, top - 24, key)
    for position, id in enumerate(ids):
        example, frame = dataset.examples[id], collage.tile(dataset, position, top, id, [])
        rows = dataset.objects.of_image(example.image)
        for region in range(rows.start, rows.stop):
            box = frame.place(dataset.objects.xywh[region])
            if dataset.objects.category[region] != example.category:
                collage.rectangle(box, "#777777", 0.7)
            elif region != example.region:
                collage.rectangle(box, "white", 1.6)
                collage.rectangle(box, "black", 1.6, dashed=True)
    return collage.finish()
