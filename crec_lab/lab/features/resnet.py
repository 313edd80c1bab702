"""What the two ResNet extractors share: the paper's recipe, on any grid."""

import hashlib
from typing import Any

import numpy as np
import PIL.Image
import torch
import torch.nn.functional as F
from torch import Tensor, nn

CROP_SIDE, STRIDE = 7, 16
BOXES_AT_ONCE = 32


class ResNetExtractor:
    """P is a 7×7 crop of the third stage's map, and F the fourth stage applied to P."""

    caveats: tuple[str, ...] = ()
    channels: tuple[int, int]

    def __init__(
        self,
        name: str,
        network: nn.Module,
        last_stage: nn.Module,
        grid: int,
        image_size: int,
        device: str,
    ) -> None:
        self.grid, self.image_size, self.device = grid, image_size, device
        self.identity: dict[str, Any] = {
            "name": name,
            "weights_sha256": weights_hash(network),
            "grid": grid,
            "image_size": image_size,
        }
        network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.last_stage = last_stage
        # As in the paper, F keeps P's 7×7. For a coarse grid, ResNet's own 4×4 is enough, and
        # takes a third of the time.
        for layer in last_stage.modules():
            if isinstance(layer, nn.Conv2d) and grid > 4:
                layer.stride = (1, 1)

    def stride_16_map(self, rgb: Tensor) -> Tensor:
        """From (3, height, width), with values up to 255, to (1, channels, rows, columns)."""
        raise NotImplementedError

    def crop(self, feature_map: Tensor, corners: Tensor) -> Tensor:
        raise NotImplementedError

    @torch.inference_mode()
    def __call__(self, photo: PIL.Image.Image, xywh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        resized = resize(photo, self.image_size)
        corners = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:].clip(min=1)])
        corners = corners * np.tile(np.divide(resized.size, photo.size), 2)
        feature_map = self.stride_16_map(to_tensor(resized).to(self.device))
        low, high = [], []
        for boxes in torch.tensor(corners, dtype=torch.float32).split(BOXES_AT_ONCE):
            crops = self.crop(feature_map, boxes.to(self.device))
            low.append(self._cells(crops))
            high.append(self._cells(self.last_stage(crops)))
        return np.concatenate(low), np.concatenate(high)

    def _cells(self, maps: Tensor) -> np.ndarray:
        return F.adaptive_avg_pool2d(maps.cpu(), self.grid).flatten(2).transpose(1, 2).numpy()


def resize(photo: PIL.Image.Image, short_side: int) -> PIL.Image.Image:
    """The long side is at most 5/3 of `short_side`, as the paper's 1000 is of its 600."""
    scale = min(short_side / min(photo.size), 5 / 3 * short_side / max(photo.size))
    size = max(1, round(photo.width * scale)), max(1, round(photo.height * scale))
    return photo.resize(size, PIL.Image.Resampling.BILINEAR)


def to_tensor(photo: PIL.Image.Image) -> Tensor:
    return torch.from_numpy(np.array(photo)).permute(2, 0, 1).float()


def weights_hash(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()
