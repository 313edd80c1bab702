"""Real data where there is some, and the figures that the lab and the paper measured on it."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.data.dataset import SPLITS, Dataset
from crec_lab.errors import require_choice
from crec_lab.lab.data.tasks import count_tasks
from crec_lab.lab.experiments.reports.contents import summarize_seeds
from crec_lab.lab.experiments.reports.published import published_counts
from crec_lab.lab.support.files import bundled, prepared
from crec_lab.lab.views.figures.beside_paper import plot_beside_paper

MEASURED = ("scenes", "streams", "labels", "online", "photographs")
# What the notebooks call a stream: its grid, and its experiment there.
STREAMS = {
    "scenes": ("scenes", "scenes, 5 tasks, MAttNet"),
    "scenes, CM-Att-Erase": ("scenes", "scenes, 5 tasks, CM-Att-Erase"),
    "languages": ("streams", "scenes, 3 languages, MAttNet"),
    "clues": ("streams", "scenes, 4 clues, MAttNet"),
    "CRefCOCO": ("labels", "CRefCOCO, 5 tasks, MAttNet"),
    "CRefCOCO+": ("labels", "CRefCOCO+, 5 tasks, MAttNet"),
    "CRefCOCO online": ("online", "CRefCOCO, 5 tasks online, MAttNet"),
}
SHOWN = (
    *("joint", "finetune", "gdumb", "ewc", "mas", "n-em", "m-em", "dmm"),
    *("er", "dmm++", "lexicon", "experts"),
)


def real_data() -> Path | None:
    """The path in CREC_LAB_DATA, or a folder `data` with RefCOCO: here, one up, or prepared."""
    if named := os.environ.get("CREC_LAB_DATA"):
        return Path(named)
    for folder in filter(None, (Path("data"), Path("../data"), prepared("data"))):
        if (folder / "refcoco.zip").is_file() or (folder / "refcoco/instances.json").is_file():
            return folder
    print(
        "RefCOCO is not here, so this notebook goes on with the built-in scenes.\n"
        "To get it (54 MB), type `crec-lab fetch refcoco` in a terminal in this notebook's folder."
    )
    return None


def table_one(dataset: Dataset) -> pd.DataFrame:
    """The expressions in each task and split, beside the paper's counts for RefCOCO."""
    printed = published_counts(dataset.name if dataset.name.startswith("refcoco") else "refcoco")
    both = count_tasks(dataset).merge(printed, on=["split", "task"])
    both = both.rename(columns={"expressions": dataset.name, "n_expressions": "Table I"})
    table = both.pivot(index=["task", "name"], columns="split", values=[dataset.name, "Table I"])
    return table.reindex(columns=SPLITS, level="split")


def measured(name: str) -> pd.DataFrame:
    """The lab's own runs, one row each, of the grid of that name."""
    require_choice("measurement", name, MEASURED)
    return pd.read_csv(bundled("data") / "measured" / f"{name}.csv")


def recorded(stream: str, methods: Sequence[str], column: str = "LA") -> pd.DataFrame:
    """One column of the lab's own runs, with a row for each seed and a column for each method."""
    require_choice("stream", stream, STREAMS)
    grid, experiment = STREAMS[stream]
    runs = measured(grid)
    runs = runs[runs.experiment == experiment]
    require_choice("column", column, runs.select_dtypes("number").columns.tolist())
    for method in methods:
        require_choice("method", method, runs.method.unique().tolist())
    table = runs.pivot(index="seed", columns="method", values=column)
    return table[list(methods)].dropna(how="all").rename_axis(columns=None)


def plot_measured(
    experiment: str = "CRefCOCO, 5 tasks, MAttNet", *, ax: Axes | None = None
) -> Figure:
    """The lab's LA with label features beside the paper's."""
    runs = measured("labels")
    require_choice("experiment", experiment, runs.experiment.unique().tolist())
    runs = runs[runs.experiment == experiment]
    rows = summarize_seeds(
        pd.concat(runs[runs.method == method] for method in SHOWN if method in set(runs.method))
    )
    notes = [runs.caveats.iloc[0]]
    rows = rows.assign(experiment=experiment)
    return plot_beside_paper(rows, "LA with label features", notes, ax)
