"""DETR (Carion et al., 2020), which finds candidates in a photograph without annotations."""

import os

import PIL.Image
import torch

from crec_lab.lab.features.hub import kept_while_unchanged, pretrained
from crec_lab.lab.features.resnet import resize, weights_hash
from crec_lab.lab.support.records import prepared

DETR = "facebook/detr-resnet-50"
SHORT_SIDE = 384  # half of DETR's own, to suit a CPU
LOWEST_CONFIDENCE = 0.05

Found = tuple[str, list[float], float]  # a category's name, a box and a confidence


def default_detector() -> str:
    return os.environ.get("CREC_LAB_DETECTOR") or str(prepared("detector") or DETR)


class HubDetector:
    def __init__(self, name: str, device: str) -> None:
        self.model, self.processor = pretrained("AutoModelForObjectDetection", name)
        self.identity = (SHORT_SIDE, weights_hash(self.model))
        # By name only: DETR has 91 ids for COCO's 80 categories.
        self.names: dict[int, str] = self.model.config.id2label
        self.model.to(device)

    @torch.inference_mode()
    def __call__(self, photo: PIL.Image.Image) -> list[Found]:
        needs_own_size = self.model.config.model_type != "detr"  # as RT-DETR does
        given = photo if needs_own_size else resize(photo, SHORT_SIDE)
        inputs = self.processor(given, do_resize=needs_own_size, return_tensors="pt")
        output = self.model(**inputs.to(self.model.device))
        [found] = self.processor.post_process_object_detection(
            output, LOWEST_CONFIDENCE, [(photo.height, photo.width)]
        )
        corners = found["boxes"].cpu().clamp(torch.zeros(4), torch.tensor(photo.size * 2))
        xywh = torch.cat([corners[:, :2], corners[:, 2:] - corners[:, :2]], dim=1)
        rows = zip(found["labels"].tolist(), xywh.tolist(), found["scores"].tolist(), strict=True)
        return [(self.names[label], box, score) for label, box, score in rows if min(box[2:]) > 0]


@kept_while_unchanged
def hub_detector(name: str, device: str = "cpu") -> HubDetector:
    return HubDetector(name, device)
