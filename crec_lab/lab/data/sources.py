"""Chooses between the built-in scenes and a user's files."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from crec_lab.data.dataset import Dataset
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.data.own_data import load_own
from crec_lab.lab.data.refer import OFFICIAL_SPLIT_BY, load_refer
from crec_lab.lab.data.scenes import built_in_scenes
from crec_lab.lab.support.files import PathLike


@contextmanager
def collector_paused() -> Iterator[None]:
    """For reading annotations, where the collector would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def load_dataset(
    data: PathLike | None = None,
    *,
    dataset: str | None = None,
    split_by: str | None = None,
    expressions: PathLike | None = None,
) -> Dataset:
    """Reads the `refer` layout from a zip or folder; without `data`, the built-in scenes.

    With `expressions`, a CSV file, `data` is a COCO export: its JSON file, folder or zip.
    """
    if data is None and expressions is None and dataset not in (None, "scenes"):
        require_choice("dataset", dataset, ["scenes", *OFFICIAL_SPLIT_BY])
        raise InputError(
            f"{dataset} needs the path of its files, as in --data data/{dataset}.zip, or as the "
            f"first argument in Python. `crec-lab fetch {dataset}` downloads them."
        )
    if expressions is not None:
        if data is None or dataset or split_by:
            raise InputError(
                "--expressions needs a COCO export as --data, and no --dataset or --split-by."
            )
        return load_own(data, expressions)
    if data is not None:
        return load_refer(data, dataset, split_by)
    return load_refer(built_in_scenes(), split_by=split_by)
