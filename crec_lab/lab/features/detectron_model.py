"""Builds a detectron2 model and gives it weights. Importing this module needs detectron2."""

import logging
import re
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from crec_lab.errors import InputError
from crec_lab.lab.features.timm_resnet import pretrained_resnet
from crec_lab.lab.features.weight_files import plain_copy
from crec_lab.lab.support.places import user_path

try:
    with warnings.catch_warnings(action="ignore"):  # about its own use of pkg_resources
        from detectron2 import model_zoo
        from detectron2.checkpoint import DetectionCheckpointer
        from detectron2.config import get_cfg
        from detectron2.modeling import build_model
        from detectron2.utils.file_io import PathManager
except ImportError as error:
    raise InputError(
        "detectron2 is not installed: get it with `make env` and micromamba or conda (Linux and "
        "macOS), or use the features timm:resnet18.a1_in1k."
    ) from error

# iopath logs a traceback about its telemetry whenever a file is opened.
logging.getLogger("iopath.common.file_io").setLevel(logging.CRITICAL)
logging.getLogger("fvcore.common.checkpoint").setLevel(logging.ERROR)  # load_model says it better

_TIMM_TO_DETECTRON2 = (
    (r"^(conv|bn)1\.", r"backbone.stem.\g<1>1."),
    (r"^layer([123])\.", lambda match: f"backbone.res{int(match[1]) + 1}."),
    (r"^layer4\.", "roi_heads.res5."),
    (r"\.bn(\d)\.", r".conv\1.norm."),
    (r"\.downsample\.0\.", ".shortcut."),
    (r"\.downsample\.1\.", ".shortcut.norm."),
)


def read_config(config: str) -> Any:
    """`config` is a YAML file, or the path of one in the model zoo."""
    settings = get_cfg()
    try:
        file = config if Path(config).is_file() else model_zoo.get_config_file(config)
        settings.merge_from_file(file, allow_unsafe=False)
    except Exception as error:
        raise InputError(
            f"Cannot read the detectron2 config {config!r} ({error}). Give a YAML file, or a zoo "
            "config such as COCO-InstanceSegmentation/mask_rcnn_R_50_C4_3x.yaml."
        ) from error
    settings.MODEL.DEVICE = "cpu"
    return settings


def load_model(settings: Any, config: str, weights: str, needed: tuple[str, ...]) -> Any:
    """`weights` is "zoo", "timm:NAME" or a file, and must fill each part that is `needed`."""
    if weights.startswith("timm:"):
        resnet = _adopt_conventions(settings, weights.removeprefix("timm:"))
    model = build_model(settings).eval()
    # detectron2 only logs what does not fit, so whatever stays NaN was not filled.
    wanted = {
        name: tensor for name, tensor in model.state_dict().items() if name.startswith(needed)
    }
    for tensor in filter(torch.is_floating_point, wanted.values()):
        tensor.fill_(torch.nan)
    if weights.startswith("timm:"):
        _fill_from_timm(model, resnet)
    else:
        _fill_from_file(model, config, weights)
    if missing := [name for name, tensor in wanted.items() if tensor.isnan().any()]:
        raise InputError(
            f"The weights {weights} do not fit {config}: {len(missing)} tensors are missing or of "
            f"another shape (first: {missing[0]}). Give weights made for this config."
        )
    if weights.startswith("timm:") and not _computes_the_same(model, resnet):
        raise InputError(
            f"{weights} has layers that detectron2's plain ResNet lacks. Choose a plain one, such "
            f"as timm:resnet50.a1_in1k, or use --features {weights}."
        )
    return model


def _adopt_conventions(settings: Any, name: str) -> Any:
    resnet = pretrained_resnet(name).eval()
    if len(resnet.layer3) != {50: 6, 101: 23, 152: 36}.get(settings.MODEL.RESNETS.DEPTH):
        raise InputError(
            f"{name} is no ResNet-{settings.MODEL.RESNETS.DEPTH}. Match it to the config."
        )
    settings.MODEL.RESNETS.STRIDE_IN_1X1 = False
    settings.INPUT.FORMAT = "RGB"
    settings.MODEL.PIXEL_MEAN = [255 * value for value in resnet.pretrained_cfg["mean"]]
    settings.MODEL.PIXEL_STD = [255 * value for value in resnet.pretrained_cfg["std"]]
    return resnet


def _fill_from_timm(model: Any, resnet: Any) -> None:
    own = model.state_dict()
    for key, tensor in resnet.state_dict().items():
        for pattern, replacement in _TIMM_TO_DETECTRON2:
            key = re.sub(pattern, replacement, key)  # type: ignore[call-overload]
        if key in own and own[key].shape == tensor.shape:
            own[key].copy_(tensor)


@torch.no_grad()
def _computes_the_same(model: Any, resnet: Any) -> bool:
    image = torch.randn(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    stages = [resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool]
    stages += [resnet.layer1, resnet.layer2, resnet.layer3]
    ours, theirs = model.backbone(image)["res4"], torch.nn.Sequential(*stages)(image)
    return ours.shape == theirs.shape and bool((ours - theirs).norm() <= 0.01 * theirs.norm())


def _fill_from_file(model: Any, config: str, weights: str) -> None:
    try:
        file = model_zoo.get_checkpoint_url(config) if weights == "zoo" else str(user_path(weights))
        with TemporaryDirectory() as folder:
            copy = plain_copy(Path(PathManager.get_local_path(file)), Path(folder))
            DetectionCheckpointer(model).load(str(copy))
    except Exception as error:  # no network, no such file, or no checkpoint
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load the weights {weights!r} for {config} ({reason}). Give a detectron2 "
            "checkpoint file, or timm:NAME."
        ) from error
