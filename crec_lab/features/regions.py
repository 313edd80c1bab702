"""Gives every box of a dataset its geometry and its features."""

import logging
from typing import Any, NamedTuple

from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Dataset
from crec_lab.data.geometry import Geometry, measure
from crec_lab.features import make_extractor
from crec_lab.features.detections import DETECTOR_CAVEAT, detected_boxes
from crec_lab.features.labels import ORACLE_CAVEAT, label_features
from crec_lab.features.maps import Features
from crec_lab.features.options import FeatureOptions
from crec_lab.features.store import extract_to_memory, stored_features

log = logging.getLogger(__name__)


class RegionTable(NamedTuple):
    boxes: Boxes
    geometry: Geometry
    features: Features


class PreparedRegions(NamedTuple):
    objects: RegionTable
    candidates: RegionTable
    extractor: dict[str, Any]  # its identity
    caveats: list[str]


def prepare_regions(dataset: Dataset, options: FeatureOptions) -> PreparedRegions:
    extractor = make_extractor(
        options.features, options.weights, options.grid, options.image_size, options.device
    )
    identity = extractor.identity if extractor else {"name": "labels"}
    caveats = list(extractor.caveats) if extractor else [ORACLE_CAVEAT]

    def table(boxes: Boxes, source: str) -> RegionTable:
        if extractor and (doubts := getattr(extractor, "doubts", None)):
            log.warning("These features are not stored, since their function %s.", doubts[0])
            features = extract_to_memory(dataset, boxes, extractor)
        elif extractor:
            features = stored_features(dataset, boxes, source, extractor)
        else:
            features = label_features(dataset, boxes)
        return RegionTable(boxes, measure(boxes, dataset.images), features)

    if options.detections is None:
        objects = table(dataset.objects, "annotated")
        return PreparedRegions(objects, objects, identity, caveats)
    detected = detected_boxes(dataset, options.detections, options.detector_weights, options.device)
    tables = table(dataset.objects, "annotated"), table(detected, "detected")
    return PreparedRegions(*tables, identity, [*caveats, DETECTOR_CAVEAT])
