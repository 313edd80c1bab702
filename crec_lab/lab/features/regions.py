"""Gives every box of a dataset its geometry and its features."""

import logging
from typing import Any, NamedTuple

from crec_lab.benchmark import Features, RegionTable
from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Dataset
from crec_lab.data.geometry import measure
from crec_lab.lab.features import make_extractor
from crec_lab.lab.features.detections import DETECTOR_CAVEAT, detected_boxes
from crec_lab.lab.features.labels import (
    JOINED_CAVEAT,
    ORACLE_CAVEAT,
    has_labels,
    joined,
    label_features,
)
from crec_lab.lab.features.options import FeatureOptions
from crec_lab.lab.features.store import Extractor, extract_to_memory, stored_features

log = logging.getLogger(__name__)


class PreparedRegions(NamedTuple):
    objects: RegionTable
    candidates: RegionTable
    extractor: dict[str, Any]  # its identity
    caveats: list[str]


def region_table(
    dataset: Dataset, boxes: Boxes, seen: Features | None, name: object
) -> RegionTable:
    """`seen` is what an extractor gave, and `name` the option `features`."""
    features = seen or label_features(dataset, boxes)
    if seen and has_labels(name):
        features = joined(label_features(dataset, boxes), seen)
    return RegionTable(boxes, measure(boxes, dataset.images), features)


def identity_of(extractor: Extractor | None, name: object) -> dict[str, Any]:
    if not extractor:
        return {"name": "labels"}
    return extractor.identity | ({"with_labels": True} if has_labels(name) else {})


def prepare_regions(dataset: Dataset, options: FeatureOptions) -> PreparedRegions:
    extractor = make_extractor(
        options.features, options.weights, options.grid, options.image_size, options.device
    )
    identity = identity_of(extractor, options.features)
    caveats = list(extractor.caveats) if extractor else [ORACLE_CAVEAT]
    if extractor and has_labels(options.features):
        caveats.append(JOINED_CAVEAT)

    def table(boxes: Boxes, source: str) -> RegionTable:
        seen = None
        if extractor and (doubts := getattr(extractor, "doubts", None)):
            log.warning("These features are not stored, since their function %s.", doubts[0])
            seen = extract_to_memory(dataset, boxes, extractor)
        elif extractor:
            seen = stored_features(dataset, boxes, source, extractor)
        return region_table(dataset, boxes, seen, options.features)

    if options.detections is None:
        objects = table(dataset.objects, "annotated")
        return PreparedRegions(objects, objects, identity, caveats)
    detected = detected_boxes(dataset, options.detections, options.detector_weights, options.device)
    tables = table(dataset.objects, "annotated"), table(detected, "detected")
    return PreparedRegions(*tables, identity, [*caveats, DETECTOR_CAVEAT])
