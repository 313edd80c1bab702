"""Candidates from a detector instead of the annotations."""

import hashlib
import json
from collections import defaultdict
from typing import Any

from crec_lab.data.boxes import Boxes, iou
from crec_lab.data.dataset import Dataset
from crec_lab.errors import InputError
from crec_lab.lab.datasets.archives import read_json
from crec_lab.lab.datasets.photos import MissingPhotoError, open_photo, photos_digest
from crec_lab.lab.features.detection_files import Detection, read_detections
from crec_lab.lab.features.detr import default_detector, hub_detector
from crec_lab.lab.support.bars import Bar
from crec_lab.lab.support.files import lock, write_whole
from crec_lab.lab.support.limits import CANDIDATES_PER_IMAGE
from crec_lab.lab.support.places import cache_folder, user_path

DETECTOR_CAVEAT = "A detector trained on COCO has seen RefCOCO's test images."
CONFIDENCES = (0.65, 0.55, 0.45, 0.35, 0.25, 0.15, 0.05, 0.0)  # lowered until a box survives
SAME_OBJECT_IOU = 0.3


def detected_boxes(dataset: Dataset, detections: str, weights: str | None, device: str) -> Boxes:
    """The candidates in the val and test images. `detections` is a file or a detector."""
    images = sorted({example.image for example in dataset.examples if example.split != "train"})
    if detections.startswith(("detectron2:", "hf:")):
        found = _detect(dataset, images, *_detector(dataset, detections, weights, device))
    else:
        found = read_detections(dataset, user_path(detections))
    by_image = defaultdict(list)
    for detection in found:
        by_image[detection["image_id"]].append(detection)
    category_at = {category.id: position for position, category in enumerate(dataset.categories)}
    if max(map(len, by_image.values()), default=0) > CANDIDATES_PER_IMAGE:
        raise InputError(
            f"{detections} has over {CANDIDATES_PER_IMAGE} boxes in one image. Keep the best."
        )
    rows = sorted(
        (image, category_at[detection["category_id"]], detection["bbox"])
        for image in images
        for detection in keep_confident(by_image[dataset.images[image].id])
    )
    if not rows:
        raise InputError(
            f"{detections} has no detection in any val or test image of {dataset.name}. "
            "Check that its image ids are the dataset's."
        )
    return Boxes.from_rows(rows)


def keep_confident(detections: list[Detection]) -> list[Detection]:
    """MAttNet's rule for one image: a threshold, and suppression within each category."""
    best_first = sorted(detections, key=lambda detection: -detection["score"])
    kept: list[Detection] = []
    for confidence in CONFIDENCES:
        for detection in (d for d in best_first if d["score"] >= confidence):
            same_kind = [k["bbox"] for k in kept if k["category_id"] == detection["category_id"]]
            if not same_kind or iou(same_kind, detection["bbox"]).max() <= SAME_OBJECT_IOU:
                kept.append(detection)
        if kept:
            break
    return kept


def _detector(
    dataset: Dataset, detections: str, weights: str | None, device: str
) -> tuple[Any, dict[Any, int]]:
    """The detector, and the dataset's id for each of its classes that the dataset has."""
    kind, _, name = detections.partition(":")
    if kind == "hf":
        if weights:
            raise InputError(f"{detections} takes no --detector-weights. Give hf:FOLDER instead.")
        from_hub = hub_detector(name or default_detector(), device)
        known = {category.name.lower(): category.id for category in dataset.categories}
        ids = {
            said: known[said.lower()] for said in from_hub.names.values() if said.lower() in known
        }
        if not ids:
            raise InputError(f"{name} knows none of the categories of {dataset.name} by name.")
        return from_hub, ids

    from crec_lab.lab.features.detectron import Detectron2Detector

    detector = Detectron2Detector(name, weights or "zoo", device)
    if detector.classes != len(dataset.categories):
        raise InputError(
            f"{name} detects {detector.classes} classes, and {dataset.name} has "
            f"{len(dataset.categories)} categories. Use a detector trained on these categories."
        )
    return detector, dict(enumerate(category.id for category in dataset.categories))


def _detect(
    dataset: Dataset, images: list[int], detector: Any, category_id: dict[Any, int]
) -> list[Detection]:
    key = hashlib.sha256(repr((detector.identity, dataset.fingerprint)).encode()).hexdigest()[:16]
    try:
        folder = cache_folder() / "detections" / f"{key}-{photos_digest(dataset, images)[:8]}"
    except MissingPhotoError:
        earlier = [*(cache_folder() / "detections").glob(f"{key}*")]
        if len(earlier) != 1:
            raise
        [folder] = earlier
    found = []
    with lock(folder):
        for position in Bar(images, "Detecting", leave=False, disable=None):
            image, file = dataset.images[position], folder / f"{position}.json"
            if not file.exists():  # a file for each image, so that a kill loses one at most
                records = [
                    {
                        "image_id": image.id,
                        "category_id": category_id[kind],
                        "bbox": box,
                        "score": score,
                    }
                    for kind, box, score in detector(open_photo(dataset, image))
                    if kind in category_id
                ]
                write_whole(file, json.dumps(records).encode())
            found += read_json(file)
    return found
