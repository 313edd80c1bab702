"""Real data where there is some, and the figures that the lab and the paper measured on it."""

import os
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

MEASURED = ("scenes", "streams", "labels", "long", "photographs", "resnet")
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
        "To get it (54 MB), run `crec-lab fetch refcoco` in this notebook's folder."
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
