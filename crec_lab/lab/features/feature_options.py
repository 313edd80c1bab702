"""Which features and boxes to use."""

import os
from dataclasses import dataclass, fields
from typing import Any

from crec_lab.config import PRESETS
from crec_lab.errors import InputError, require_choice, require_integer
from crec_lab.lab.features import RESNET_101_C4
from crec_lab.lab.features.function import FeatureFunction
from crec_lab.lab.support import limits
from crec_lab.lab.support.machine import require_device
from crec_lab.lab.support.places import user_path


@dataclass(frozen=True)
class FeatureOptions:
    features: str | FeatureFunction
    weights: str | None = None  # for detectron2: "zoo", "timm:NAME" or a file
    grid: int = 2  # cells along a region's side
    image_size: int | None = None  # as the network sees it; None: its usual one
    boxes: str = "annotated"  # or "detected"
    detections: str | None = None  # a COCO results file, "hf:NAME" or "detectron2:CONFIG"
    detector_weights: str | None = None  # "zoo" or a file
    device: str = "cpu"

    def __post_init__(self) -> None:
        require_integer("grid", self.grid, 1, limits.GRID)
        if self.image_size is not None:
            require_integer("image_size", self.image_size, 32, limits.IMAGE_SIZE)
        require_choice("boxes", self.boxes, ("annotated", "detected"))
        require_device(self.device)
        for name in ("weights", "detections", "detector_weights"):
            value = getattr(self, name)
            if value is not None:
                user_path(value)
        if (self.boxes == "detected") != (self.detections is not None):
            raise InputError(
                "--boxes detected and --detections go together. Give --detections a COCO results "
                "file, hf:facebook/detr-resnet-50, or detectron2:CONFIG."
            )

    def as_source(self) -> dict[str, Any]:
        """The options for a run's record, where a relative path would lose its meaning."""
        source = {name: value for name, value in vars(self).items() if name != "device"}
        if callable(self.features):
            source["features"] = f"{getattr(self.features, '__name__', 'your function')}()"
        for name in ("weights", "detections", "detector_weights"):
            if source[name] and (path := user_path(source[name])).is_file():
                source[name] = str(path.resolve())
        return source


def choose_options(preset: str, is_real: bool, given: dict[str, Any]) -> FeatureOptions:
    require_choice("preset", preset, PRESETS)
    for name in given:
        require_choice("option", name, [field.name for field in fields(FeatureOptions)])
    options: dict[str, Any] = {"features": "labels" if is_real else "pixels"}
    if preset == "paper" and is_real:
        options = {"features": f"detectron2:{RESNET_101_C4}", "grid": 7, "image_size": 600}
    if given.get("detections"):
        options["boxes"] = "detected"
    for name, value in given.items():
        if value is not None:
            options[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return FeatureOptions(**options)
