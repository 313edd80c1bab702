"""Finds RefCOCO on a student's computer, and compares its counts with the paper's."""

import os
from pathlib import Path

import pandas as pd

from crec_lab.data.dataset import SPLITS, Dataset
from crec_lab.lab.datasets.tasks import count_tasks
from crec_lab.lab.experiments.reports.published import published_counts
from crec_lab.lab.support.records import prepared


def real_data() -> Path | None:
    """Returns the folder that holds RefCOCO, or None after printing how to get it.

    It tries CREC_LAB_DATA, then `data` in this folder, in the one above, and in the prepared one.
    """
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
    """Returns a DataFrame of the `dataset`'s expressions by task and split, beside the paper's."""
    printed = published_counts(dataset.name if dataset.name.startswith("refcoco") else "refcoco")
    both = count_tasks(dataset).merge(printed, on=["split", "task"])
    both = both.rename(columns={"expressions": dataset.name, "n_expressions": "Table I"})
    table = both.pivot(index=["task", "name"], columns="split", values=[dataset.name, "Table I"])
    return table.reindex(columns=SPLITS, level="split")
