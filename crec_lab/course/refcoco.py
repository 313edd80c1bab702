"""Finds RefCOCO on a student's computer, and compares its counts with the paper's."""

import os
from pathlib import Path

import pandas as pd

from crec_lab.data.dataset import SPLITS, Dataset
from crec_lab.lab.datasets.photos import MissingPhotoError, find_photo
from crec_lab.lab.datasets.sources import load_dataset
from crec_lab.lab.datasets.tasks import count_tasks
from crec_lab.lab.experiments.reports.published import published_counts
from crec_lab.lab.support.records import prepared

FETCHED = "refcoco-4000-seed0"  # by `crec-lab fetch refcoco --images 4000`


def real_data(photographs: bool = False) -> Path | None:
    """Returns the folder that holds RefCOCO, or None after printing how to get it.

    It tries CREC_LAB_DATA, then `data` in this folder, in the one above, and in the prepared one.
    With `photographs`, it returns only a folder that has the photographs too.
    """
    homes = filter(None, (Path("data"), Path("../data"), prepared("data")))
    folders = (home / name for home in homes for name in ([FETCHED, ""] if photographs else [""]))
    named = os.environ.get("CREC_LAB_DATA")
    for folder in [Path(named)] if named else filter(_has_refcoco, folders):
        if not photographs or _has_photographs(load_dataset(folder)):
            return folder
    what, flag = ("with photographs ", " --images 4000") if photographs else ("", "")
    print(
        f"RefCOCO {what}is not here, so this notebook goes on without it. To get it, type "
        f"`crec-lab fetch refcoco{flag}` in a terminal in this notebook's folder."
    )
    return None


def _has_refcoco(folder: Path) -> bool:
    return (folder / "refcoco.zip").is_file() or (folder / "refcoco/instances.json").is_file()


def _has_photographs(dataset: Dataset) -> bool:
    try:
        return all(find_photo(dataset, image) for image in dataset.images)
    except MissingPhotoError:
        return False


def table_one(dataset: Dataset) -> pd.DataFrame:
    """Returns a DataFrame of the `dataset`'s expressions by task and split, beside the paper's."""
    printed = published_counts(dataset.name if dataset.name.startswith("refcoco") else "refcoco")
    both = count_tasks(dataset).merge(printed, on=["split", "task"])
    both = both.rename(columns={"expressions": dataset.name, "n_expressions": "Table I"})
    table = both.pivot(index=["task", "name"], columns="split", values=[dataset.name, "Table I"])
    return table.reindex(columns=SPLITS, level="split")
