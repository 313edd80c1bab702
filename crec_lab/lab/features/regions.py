"""Gives every box of a dataset its geometry and features, and each expression its vector."""

from typing import Any, NamedTuple

import torch

from crec_lab.benchmark import Features, RegionTable, TextEncoder, no_text_vectors
from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Dataset
from crec_lab.data.geometry import measure
from crec_lab.lab.features import Extractor
from crec_lab.lab.features.detections import DETECTOR_CAVEAT, detected_boxes
from crec_lab.lab.features.feature_options import FeatureOptions
from crec_lab.lab.features.labels import (
    BLIND_CAVEAT,
    JOINED_CAVEAT,
    ORACLE_CAVEAT,
    WITH_LABELS,
    blind_features,
    has_labels,
    joined,
    label_features,
)
from crec_lab.lab.features.on_demand import OnDemand
from crec_lab.lab.features.store import stored_features
from crec_lab.lab.features.text_store import TextStore
from crec_lab.lab.support.digests import digest, remembered


class PreparedRegions(NamedTuple):
    objects: RegionTable
    candidates: RegionTable
    extractor: dict[str, Any]  # its identity
    caveats: list[str]
    encode_texts: TextEncoder
    kind: str


def region_table(
    dataset: Dataset, boxes: Boxes, seen: Features | None, name: object
) -> RegionTable:
    """`seen` is what an extractor gave, and `name` the option `features`."""
    features = seen or (blind_features if name == "blind" else label_features)(dataset, boxes)
    if seen and has_labels(name):
        features = joined(label_features(dataset, boxes), seen)
    return RegionTable(boxes, measure(boxes, dataset.images), features)


def identity_of(extractor: Extractor | OnDemand | None, name: object) -> dict[str, Any]:
    if not extractor:
        return {"name": "blind" if name == "blind" else "labels"}
    return extractor.identity | ({"with_labels": True} if has_labels(name) else {})


@torch.autocast("cpu", enabled=False)  # stored features must not depend on the caller's settings
@torch.autocast("cuda", enabled=False)
def prepare_regions(worded: Dataset, options: FeatureOptions) -> PreparedRegions:
    dataset = worded.original or worded  # a translation shares its original's regions
    is_seen = str(options.features).removeprefix(WITH_LABELS) not in ("labels", "blind")
    extractor = OnDemand(options) if is_seen or options.weights else None
    identity = identity_of(extractor, options.features)
    without_pixels = BLIND_CAVEAT if options.features == "blind" else ORACLE_CAVEAT
    caveats = list(extractor.caveats) if extractor else [without_pixels]
    if extractor and has_labels(options.features):
        caveats.append(JOINED_CAVEAT)

    def table(boxes: Boxes) -> RegionTable:
        seen = stored_features(dataset, boxes, extractor) if extractor else None
        return region_table(dataset, boxes, seen, options.features)

    detected = options.detections and detected_boxes(
        dataset, options.detections, options.detector_weights, options.device
    )
    objects = candidates = table(dataset.objects)
    if isinstance(detected, Boxes):
        candidates, caveats = table(detected), [*caveats, DETECTOR_CAVEAT]
    kind = extractor.kind if extractor else ""
    encode_texts: TextEncoder = no_text_vectors
    if extractor and kind:
        encode_texts = TextStore(texts := worded.texts(), extractor)
        key = digest("cut", extractor.files, texts)
        if cut := int(remembered(key, lambda: str(extractor.load().count_cut(texts)))):
            caveats.append(f"The text encoder cuts {cut:,} of the {len(texts):,} expressions.")
    return PreparedRegions(objects, candidates, identity, caveats, encode_texts, kind)
