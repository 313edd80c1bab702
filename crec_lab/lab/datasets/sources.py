"""Chooses between the built-in scenes and a user's files."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from crec_lab.data.dataset import Dataset
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.datasets.own_data import load_own
from crec_lab.lab.datasets.refer import OFFICIAL_SPLIT_BY, load_refer
from crec_lab.lab.datasets.scenes import built_in_scenes
from crec_lab.lab.support.places import PathLike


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
    """Reads a dataset's annotations, without tasks or features.

    Args:
        data: RefCOCO's zip or folder, or a COCO export. None takes the built-in scenes.
        dataset: "refcoco", "refcoco+" or "refcocog", if `data` holds several.
        split_by: whose train, val and test splits to use, such as "unc".
        expressions: a CSV file with your own expressions for a COCO export.

    Returns:
        A `Dataset`.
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
