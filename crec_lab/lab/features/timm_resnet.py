"""Features from an ImageNet ResNet in timm: light, and available on Windows too."""

from typing import Any

import torch
from torch import Tensor, nn

from crec_lab.errors import InputError
from crec_lab.lab.features.resnet import CROP_SIDE, STRIDE, ResNetExtractor


class TimmExtractor(ResNetExtractor):
    def __init__(self, name: str, grid: int, image_size: int, device: str) -> None:
        model = pretrained_resnet(name)
        super().__init__(f"timm:{name}", model, model.layer4, grid, image_size, device)
        self.channels = model.feature_info[-2]["num_chs"], model.feature_info[-1]["num_chs"]
        self.stages = nn.Sequential(
            model.conv1,
            model.bn1,
            model.act1,
            model.maxpool,
            model.layer1,
            model.layer2,
            model.layer3,
        )
        self.mean, self.std = (
            255 * torch.tensor(model.pretrained_cfg[key], device=device)[:, None, None]
            for key in ("mean", "std")
        )

    def stride_16_map(self, rgb: Tensor) -> Tensor:
        return self.stages((rgb[None] - self.mean) / self.std)

    def crop(self, feature_map: Tensor, corners: Tensor) -> Tensor:
        from torchvision.ops import roi_align  # comes with timm

        return roi_align(feature_map, [corners], CROP_SIDE, 1 / STRIDE, aligned=True)


def pretrained_resnet(name: str) -> Any:
    try:
        import timm
    except ImportError as error:
        raise InputError("These features need timm. Run: pip install timm") from error
    if not timm.models.is_model_in_modules(name, ["resnet"]):
        raise InputError(f"timm has no ResNet {name!r}. Try timm:resnet18.a1_in1k.")
    try:
        model: Any = timm.create_model(name, pretrained=True)
    except Exception as error:  # the hub's client raises many kinds
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot get the weights of {name} from huggingface.co ({reason}). "
            "Check the name and the connection."
        ) from error
    strided = [
        layer for layer in model.layer4.modules() if getattr(layer, "stride", 1) in (2, (2, 2))
    ]
    if any("Pool" in type(layer).__name__ for layer in strided):
        raise InputError(
            f"{name} pools in its last stage. Choose a plain ResNet, such as resnet50.a1_in1k."
        )
    return model
