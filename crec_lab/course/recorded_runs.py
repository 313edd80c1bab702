"""Real data where there is some, and the figures that the lab and the paper measured on it."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.errors import require_choice
from crec_lab.lab.experiments.reports.contents import summarize_seeds
from crec_lab.lab.support.places import bundled
from crec_lab.lab.views.figures.beside_paper import plot_beside_paper

MEASURED = ("scenes", "streams", "labels", "online", "photographs")
SEEING = "MAttNet (features=owlvit-base-patch32)"
ON_PHOTOGRAPHS = {
    "blind": ("MAttNet (features=blind)", ""),
    "OWL-ViT": (SEEING, "person first"),
    "OWL-ViT, people last": (SEEING, "person last"),
    "aligned": ("aligned", ""),
    "adapter": ("adapter", ""),
}
# What the notebooks call a stream: its grid, and its experiment and order there.
STREAMS = {
    "scenes": ("scenes", "scenes, 5 tasks, MAttNet", ""),
    "scenes, CM-Att-Erase": ("scenes", "scenes, 5 tasks, CM-Att-Erase", ""),
    "languages": ("streams", "scenes, 3 languages, MAttNet", ""),
    "clues": ("streams", "scenes, 4 clues, MAttNet", ""),
    "CRefCOCO": ("labels", "CRefCOCO, 5 tasks, MAttNet", ""),
    "CRefCOCO online": ("online", "CRefCOCO, 5 tasks online, MAttNet", ""),
} | {
    f"{data}, {model}": ("photographs", f"{data}, 5 tasks, {experiment}", order)
    for data in ("CRefCOCO", "CRefCOCO+")
    for model, (experiment, order) in ON_PHOTOGRAPHS.items()
}
SHOWN = (
    *("joint", "first-task", "finetune", "gdumb", "ewc", "mas", "n-em", "m-em", "dmm"),
    *("er", "lexicon", "experts", "closed-form"),
)


def measured(name: str) -> pd.DataFrame:
    """Returns the lab's recorded results as a DataFrame, with a row for each run.

    `name` is their grid: "scenes", "streams", "labels", "online" or "photographs".
    """
    require_choice("measurement", name, MEASURED)
    return pd.read_csv(bundled("data") / "measured" / f"{name}.csv")


def recorded(stream: str, methods: Sequence[str], column: str = "LA") -> pd.DataFrame:
    """Returns recorded results as a DataFrame, with a row for each seed.

    Args:
        stream: "scenes", "scenes, CM-Att-Erase", "languages" or "clues"; with label features,
            "CRefCOCO" or "CRefCOCO online". For a tenth of the photographs, add a model to
            "CRefCOCO" or "CRefCOCO+", as in "CRefCOCO, blind": blind, OWL-ViT, aligned, adapter,
            or "OWL-ViT, people last".
        methods: their names, which become the columns.
        column: a column of `results_table`, such as "LA" or "BWT".
    """
    runs = _runs_of(stream)
    require_choice("column", column, runs.select_dtypes("number").columns.tolist())
    for method in methods:
        require_choice("method", method, runs.method.unique().tolist())
    table = runs.pivot(index="seed", columns="method", values=column)
    return table[list(methods)].dropna(how="all").rename_axis(columns=None)


def plot_measured(experiment: str = "CRefCOCO", *, ax: Axes | None = None) -> Figure:
    """Returns a figure of a recorded `experiment`'s LA beside the paper's, on `ax` if given.

    The experiment is the name of a stream, as in `recorded`.
    """
    runs, (grid, _, order) = _runs_of(experiment), STREAMS[experiment]
    shown = pd.concat(runs[runs.method == name] for name in SHOWN if name in set(runs.method))
    rows = summarize_seeds(shown, order != "person last").assign(experiment=experiment)
    title = "LA with label features" if grid == "labels" else "Last accuracy (LA)"
    return plot_beside_paper(rows, title, [runs.caveats.iloc[0]], ax)


def _runs_of(stream: str) -> pd.DataFrame:
    require_choice("stream", stream, STREAMS)
    grid, experiment, order = STREAMS[stream]
    runs = measured(grid)
    runs = runs[runs.experiment == experiment]
    return runs[runs.order == order] if order else runs
