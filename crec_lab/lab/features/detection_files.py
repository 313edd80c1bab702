"""Reads a detector's results, whose images and classes may be numbered in its own way."""

import logging
from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from crec_lab.data.boxes import Boxes, iou
from crec_lab.data.dataset import Dataset
from crec_lab.errors import InputError
from crec_lab.lab.datasets.archives import read_json
from crec_lab.lab.datasets.box_formats import is_box, require_pixel_boxes
from crec_lab.lab.datasets.exports import as_id

Detection = dict[str, Any]  # image_id, category_id, bbox and score, as in a COCO results file
Reading = dict[int | str, int]  # from what the file says to a position in the dataset
SAMPLE = 2_000  # of the most confident detections

log = logging.getLogger(__name__)


def read_detections(dataset: Dataset, path: Path) -> list[Detection]:
    """With the dataset's ids. Of several readings, the one that fits the annotations counts."""
    found = sorted(_records(path), key=lambda detection: -detection["score"])
    image_at = max(
        _image_readings(dataset),
        key=lambda r: (len(_hits(dataset, found, r)), any(d["image_id"] in r for d in found)),
    )
    if not (found := [d for d in found if d["image_id"] in image_at]):
        return []
    if shared := [d["image_id"] for d in found if image_at[d["image_id"]] < 0]:
        raise InputError(
            f"{path} names {shared[0]}, which several images are called. Give each its own name."
        )
    rows = [(image_at[d["image_id"]], 0, d["bbox"]) for d in found]
    require_pixel_boxes(path, Boxes.from_rows(rows), dataset.images)
    category_at = _read_classes(dataset, path, found, _hits(dataset, found, image_at))
    return [
        detection
        | {"image_id": dataset.images[image_at[detection["image_id"]]].id}
        | {"category_id": dataset.categories[category_at[detection["category_id"]]].id}
        for detection in found
    ]


def _records(path: Path) -> list[Detection]:
    content = read_json(path)
    try:
        found = [
            {
                "image_id": as_id(record["image_id"]),
                "category_id": as_id(record["category_id"]),
                "name": record.get("category_name"),
                "bbox": [float(side) for side in record.get("bbox") or record["box"]],
                "score": float(record["score"]),
            }
            for record in content
        ]
        if all(is_box(d["bbox"]) and d["score"] >= 0 for d in found):
            return found
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        pass
    raise InputError(
        f"{path} is not a COCO results file: a list of records with image_id, category_id, "
        "bbox as [x, y, width, height], and a score of 0 or more."
    )


def _image_readings(dataset: Dataset) -> list[Reading]:
    """By id; and by the file's name or stem, as ultralytics writes it. A shared name gives -1."""
    files = [PureWindowsPath(image.file_name) for image in dataset.images]
    keys = [(as_id(key), at) for at, file in enumerate(files) for key in {file.stem, file.name}]
    counts = Counter(key for key, _ in keys)
    by_id = {as_id(image.id): at for at, image in enumerate(dataset.images)}
    return [by_id, {key: at if counts[key] == 1 else -1 for key, at in keys}]


def _hits(dataset: Dataset, found: list[Detection], image_at: Reading) -> list[tuple[Any, int]]:
    """A detection's class and an annotated object's category, where their boxes coincide."""
    hits, objects = [], dataset.objects
    for detection in [d for d in found if d["image_id"] in image_at][:SAMPLE]:
        rows = objects.of_image(image_at[detection["image_id"]])
        overlaps = iou(objects.xywh[rows], detection["bbox"])
        if (overlaps > 0.5).any():
            hits.append((detection["category_id"], objects.category[rows][overlaps.argmax()]))
    return hits


def _read_classes(
    dataset: Dataset, path: Path, found: list[Detection], hits: list[tuple[Any, int]]
) -> Reading:
    def agreement(reading: Reading) -> float:
        return float(np.mean([reading[said] == category for said, category in hits] or [False]))

    said = {detection["category_id"] for detection in found}
    by_id, *others = _class_readings(dataset, found)
    best = max((r for r in others if said <= r.keys()), key=agreement, default=None)
    if said <= by_id.keys() and (not best or agreement(best) <= max(0.5, agreement(by_id))):
        if len(hits) >= 5 and agreement(by_id) < 0.5:
            raise InputError(
                f"Where a box in {path} covers an annotated object, its class matches only "
                f"{agreement(by_id):.0%} of the time. Use the category ids of {dataset.name}."
            )
        return by_id
    if best and agreement(best) > 0.5:
        log.warning("%s has the detector's own class numbers, which were matched to yours.", path)
        return best
    unknown = said - by_id.keys()
    raise InputError(
        f"{path} has {len(unknown)} category ids that {dataset.name} lacks, such as "
        f"{min(unknown, key=str)!r}. Use the dataset's ids, not the detector's class numbers."
    )


def _class_readings(dataset: Dataset, found: list[Detection]) -> list[Reading]:
    """By id; by name; counted from 0 or 1, perhaps past a parent category; by id, off by one."""
    positions = range(len(dataset.categories))
    by_id = {as_id(category.id): at for at, category in enumerate(dataset.categories)}
    named = {category.name: at for at, category in enumerate(dataset.categories)}
    return [
        by_id,
        {d["category_id"]: named[d["name"]] for d in found if str(d["name"]) in named},
        *({at + shift: at for at in positions} for shift in (0, 1, -1)),
        *({id + by: at for id, at in by_id.items() if isinstance(id, int)} for by in (1, -1)),
    ]
