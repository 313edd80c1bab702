"""Features from a vision transformer, such as ViT or DINOv2."""

from typing import Any

import numpy as np
import PIL.Image
import torch
from torch import Tensor

from crec_lab.lab.features.hub import pretrained
from crec_lab.lab.features.resnet import resize, weights_hash


class TransformerExtractor:
    """The patch tokens form a map, from which each box is cropped.

    The low map is from a third of the way up, where colour is still plain; the high is the last.
    """

    caveats: tuple[str, ...] = ()

    def __init__(self, name: str, grid: int, image_size: int, device: str) -> None:
        self.model, self.processor = pretrained("AutoModel", name)
        self.model.pooler = None  # unused, and random where the weights lack it
        self.grid, self.image_size, self.patch = grid, image_size, self.model.config.patch_size
        self.channels = (self.model.config.hidden_size,) * 2
        self.identity: dict[str, Any] = {
            "name": "transformer",
            "weights_sha256": weights_hash(self.model),
            "grid": grid,
            "image_size": image_size,
        }
        self.model.to(device)

    @torch.inference_mode()
    def __call__(self, photo: PIL.Image.Image, xywh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from torchvision.ops import roi_align  # comes with timm

        columns, rows = (max(1, round(s / self.patch)) for s in resize(photo, self.image_size).size)
        whole = photo.resize(
            (columns * self.patch, rows * self.patch), PIL.Image.Resampling.BILINEAR
        )
        # The processor would crop the centre, and lose the objects at the edges.
        inputs = self.processor(whole, do_resize=False, do_center_crop=False, return_tensors="pt")
        any_size = (
            {"interpolate_pos_encoding": True} if self.model.config.model_type == "vit" else {}
        )
        output = self.model(**inputs.to(self.model.device), output_hidden_states=True, **any_size)
        corners = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:].clip(min=1)])
        boxes = torch.tensor(corners * np.tile(np.divide((columns, rows), photo.size), 2)).float()

        def cells(tokens: Tensor) -> np.ndarray:
            patches = tokens[0, -rows * columns :].T.reshape(1, -1, rows, columns).cpu()
            return roi_align(patches, [boxes], self.grid, aligned=True).flatten(2).mT.numpy()

        early = output.hidden_states[len(output.hidden_states) // 3]
        return cells(early), cells(output.last_hidden_state)
