"""Opens what earlier releases saved. docs/sweeps.md lists the formats."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from crec_lab.benchmark import Features
from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Category, Dataset
from crec_lab.errors import InputError
from crec_lab.lab.datasets.photos import find_photo, turned_images
from crec_lab.lab.datasets.sources import load_dataset
from crec_lab.lab.support.records import read_record, write_record

Record = dict[str, Any]
# What an older record lacks, with the value that it had then, or an empty one if that is unknown.
LATER_FIELDS: dict[str, Record] = {
    "settings": {"optimizer": "adam", "min_steps": 0, "max_steps": None}
    | {"online": False, "blur": 0.05, "windows": 20},
    "data": {"content": "", "fingerprint_without_features": "", "categories": [], "extractor": {}},
    "code": {"own": "", "classes": [], "method": "", "changes_the_model": False, "rebuilds": None},
}
SPOT_CHECKS = 32  # images


def upgrade_run(record: Record) -> Record:
    """The content of a run.json of any format, with all of today's fields."""
    record = record | {part: later | record.get(part, {}) for part, later in LATER_FIELDS.items()}
    record["data"]["vocabulary"].setdefault("any_script", False)
    unknown = [math.nan] * len(record["sizes"])
    later = {"task_known": unknown, "wrong_kind": unknown, "bytes": math.nan}
    stages = [later | {"examples_kept": s["old_examples_read"]} | s for s in record["stages"]]
    return record | {"stages": stages}


def upgrade_checkpoint(saved: Record) -> Record:
    """A stage's checkpoint of any format, with today's names."""
    saved["modes"] = upgrade_modes(saved.get("modes", {}))
    assessed = saved["method"].get("assessed")
    if isinstance(assessed, dict) and "lot" in assessed:
        assessed["random_rank"] = assessed.pop("lot")
    return saved


def upgrade_modes(modes: Record) -> Record:
    """Before format 4, a model's plain attributes were not saved."""
    return {"attributes": {}} | modes


def tensors_elsewhere(header: dict[str, str]) -> dict[str, tuple[str, str]]:
    """For each tensor that another checkpoint holds, that file's name and its key there."""
    in_format_3 = json.loads(header.get("repeats", "{}"))
    places = {key: (header["beside"], at) for key, at in in_format_3.items()}
    return places | json.loads(header.get("elsewhere", "{}"))


def categories_of_format_1(folder: Path, data: Record, path: str | None) -> list[Category]:
    """Such a run lists no categories, so they are read from its annotations, now at `path`."""
    source = {key: data["source"].get(key) for key in ("dataset", "split_by", "expressions")}
    try:
        categories = _categories_in(path or data["source"]["data"], **source)
    except InputError as error:
        raise InputError(
            f"{folder} is of format 1, which does not list its categories, so it needs the "
            f"annotations of {data['name']}. Give their path as data= or --data. {error}"
        ) from error
    is_one_hot = data["source"]["features"] == "labels"
    if is_one_hot and len(categories) != data["shapes"]["high_channels"]:
        raise InputError(f"{path} has other categories than the data that trained {folder}.")
    return categories


@lru_cache(maxsize=1)
def _categories_in(path: str | None, **source: Any) -> list[Category]:
    return load_dataset(path, **source).categories


def upgrade_store(
    manifest: Path,
    inputs: dict[str, str],
    stored: Features,
    dataset: Dataset,
    boxes: Boxes,
    extract: Callable[[int], Features],
) -> Record:
    """Returns an early store's manifest, with the digests of its `inputs` added if they fit.

    `extract` computes an image's features again. It gets a sample, and each newer or turned image.
    """
    record, made = read_record(manifest, 1), manifest.stat().st_mtime
    done = np.unique(boxes.image)[: record["images_done"]].tolist()
    newer = [at for at in done if find_photo(dataset, dataset.images[at]).stat().st_mtime > made]
    for image in {*done[:: len(done) // SPOT_CHECKS + 1], *newer, *turned_images(dataset, done)}:
        fresh, rows = extract(image), boxes.of_image(image)
        for now, then in ((fresh.low, stored.low[rows]), (fresh.high, stored.high[rows])):
            if abs(now - then).max() > 0.02 * abs(now).max():  # devices round differently
                return record
    with suppress(OSError):  # in a read-only cache, it is checked each time
        write_record(manifest, record | inputs, 1)
    return record | inputs
