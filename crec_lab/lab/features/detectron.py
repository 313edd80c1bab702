"""detectron2's Mask R-CNN, as the paper's feature extractor and as a detector."""

import hashlib
import warnings
from typing import Any

import numpy as np
import PIL.Image
import torch
from torch import Tensor, nn

from crec_lab.errors import InputError
from crec_lab.lab.features.detectron_model import load_model, read_config
from crec_lab.lab.features.resnet import CROP_SIDE, ResNetExtractor, resize, to_tensor, weights_hash

COCO_CAVEAT = "The features' weights were trained on COCO, which includes RefCOCO's test images."
FILE_CAVEAT = "If the features' weights were trained on COCO, they saw RefCOCO's test images."


class Detectron2Extractor(ResNetExtractor):
    def __init__(self, config: str, weights: str, grid: int, image_size: int, device: str) -> None:
        self.settings = read_config(config)
        if self.settings.MODEL.ROI_HEADS.NAME != "Res5ROIHeads":
            raise InputError(f"{config} is not a C4 model. Choose a config with C4 in its name.")
        self.settings.MODEL.ROI_BOX_HEAD.POOLER_RESOLUTION = CROP_SIDE
        self.model = load_model(self.settings, config, weights, ("backbone.", "roi_heads.res5."))
        stages = nn.Sequential(self.model.backbone, self.model.roi_heads.res5)
        super().__init__(f"detectron2:{config}", stages, stages[1], grid, image_size, device)
        self.model.to(device)
        self.identity["config_sha256"] = hashlib.sha256(self.settings.dump().encode()).hexdigest()
        low = self.model.backbone.output_shape()["res4"].channels
        self.channels = low, 2 * low
        if not weights.startswith("timm:"):
            self.caveats = (COCO_CAVEAT if weights == "zoo" else FILE_CAVEAT,)

    def stride_16_map(self, rgb: Tensor) -> Tensor:
        images = self.model.preprocess_image([_as_input(rgb, self.settings)])
        return self.model.backbone(images.tensor)["res4"]

    def crop(self, feature_map: Tensor, corners: Tensor) -> Tensor:
        from detectron2.structures import Boxes

        return self.model.roi_heads.pooler([feature_map], [Boxes(corners)])


class Detectron2Detector:
    def __init__(self, config: str, weights: str, device: str) -> None:
        self.settings = read_config(config)
        self.settings.MODEL.MASK_ON = False
        self.classes: int = self.settings.MODEL.ROI_HEADS.NUM_CLASSES
        self.model = load_model(self.settings, config, weights, needed=("",))
        self.identity = (self.settings.dump(), weights_hash(self.model))
        self.model.to(device)

    @torch.inference_mode()
    def __call__(self, photo: PIL.Image.Image) -> list[tuple[int, list[float], float]]:
        """The class, box and confidence of each detection."""
        rgb = to_tensor(resize(photo, self.settings.INPUT.MIN_SIZE_TEST))
        size = {"height": photo.height, "width": photo.width}
        with warnings.catch_warnings(action="ignore"):  # about its own use of torch.meshgrid
            found = self.model([_as_input(rgb, self.settings) | size])[0]["instances"].to("cpu")
        corners = found.pred_boxes.tensor.numpy()
        xywh = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        return list(
            zip(found.pred_classes.tolist(), xywh.tolist(), found.scores.tolist(), strict=True)
        )


def _as_input(rgb: Tensor, settings: Any) -> dict[str, Any]:
    return {"image": rgb.flip(0) if settings.INPUT.FORMAT == "BGR" else rgb}
