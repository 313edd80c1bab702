"""Frozen region features: one file per extractor, and the store that holds their output."""

from typing import Any, Protocol

import numpy as np
import PIL.Image

from crec_lab.errors import InputError
from crec_lab.lab.features.colours import ColourExtractor
from crec_lab.lab.features.function import FeatureFunction, FunctionExtractor
from crec_lab.lab.features.hub import model_type
from crec_lab.lab.features.labels import WITH_LABELS
from crec_lab.lab.features.pixels import PixelExtractor
from crec_lab.lab.features.timm_resnet import TimmExtractor
from crec_lab.lab.features.vision_language import VISION_LANGUAGE_TYPES, vision_language_model
from crec_lab.lab.features.vit import TransformerExtractor

SHORT_SIDE = 256  # of an image, as a ResNet or a ViT sees it
RESNET_50_C4 = "COCO-InstanceSegmentation/mask_rcnn_R_50_C4_3x.yaml"
RESNET_101_C4 = "COCO-InstanceSegmentation/mask_rcnn_R_101_C4_3x.yaml"
USUAL_MODELS = {"timm": "resnet18.a1_in1k", "hf": "facebook/dinov2-small"}


class Extractor(Protocol):
    identity: dict[str, Any]  # what a run's record and a store's manifest say of it
    caveats: tuple[str, ...]  # what results made with them must say
    grid: int
    channels: tuple[int, int]  # of the low and the high map

    def __call__(self, photo: PIL.Image.Image, xywh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The low and the high map of each box."""


def pretrained_name(features: object) -> str:
    """The folder, or the name on huggingface.co, of the model that those features need."""
    kind, _, name = str(features).removeprefix(WITH_LABELS).partition(":")
    if kind not in USUAL_MODELS:
        return ""
    return ("timm/" if kind == "timm" else "") + (name or USUAL_MODELS[kind])


def make_extractor(
    features: str | FeatureFunction,
    weights: str | None,
    grid: int,
    image_size: int | None,
    device: str,
) -> Extractor | None:
    """None for "labels" and "blind", which are not extracted from images."""
    short_side = image_size or SHORT_SIDE
    if isinstance(features, str):
        features = features.removeprefix(WITH_LABELS)
    kind, _, name = str(features).partition(":")
    if kind == "detectron2":
        from crec_lab.lab.features.detectron import Detectron2Extractor

        weights = weights or ("zoo" if name else "timm:resnet50.a1_in1k")
        return Detectron2Extractor(name or RESNET_50_C4, weights, grid, short_side, device)
    if weights is not None:
        raise InputError(f"The features {features!r} take no weights. Those are for detectron2.")
    if callable(features):
        return FunctionExtractor(features)
    if kind == "timm":
        return TimmExtractor(name or USUAL_MODELS[kind], grid, short_side, device)
    if kind == "hf":
        name = name or USUAL_MODELS[kind]
        if model_type(name, (*VISION_LANGUAGE_TYPES, "vit", "dinov2")) in VISION_LANGUAGE_TYPES:
            return vision_language_model(name, image_size, device)
        return TransformerExtractor(name, grid, short_side, device)
    if features == "colours":
        return ColourExtractor(grid)
    if features == "pixels":
        return PixelExtractor(grid)
    if features in ("labels", "blind"):
        return None
    raise InputError(
        f"Unknown features {features!r}. Choose from: blind, labels, pixels, colours, timm:NAME, "
        "hf:NAME, detectron2, detectron2:CONFIG, labels+ any of those, or in Python a function."
    )
