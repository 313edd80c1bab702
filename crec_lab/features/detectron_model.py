"""Builds a detectron2 model and gives it weights. Importing this module needs detectron2."""

import logging
import re
import warnings
from pathlib import Path
from typing import Any

from crec_lab._support.errors import InputError
from crec_lab.features.timm_resnet import pretrained_resnet

try:
    with warnings.catch_warnings(action="ignore"):  # about its own use of pkg_resources
        from detectron2 import model_zoo
        from detectron2.checkpoint import DetectionCheckpointer
        from detectron2.config import get_cfg
        from detectron2.modeling import build_model
except ImportError as error:
    raise InputError(
        "detectron2 is not installed: get it with `make env` and micromamba or conda (Linux and "
        "macOS), or use the features timm:resnet18.a1_in1k."
    ) from error

# iopath logs a traceback about its telemetry whenever a file is opened.
logging.getLogger("iopath.common.file_io").setLevel(logging.CRITICAL)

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
        model, state = _from_timm(settings, weights.removeprefix("timm:"))
    else:
        model = build_model(settings)
        state = _from_file(model, config, weights)
    unfilled = _Loader(model).fill(state)
    if missing := [name for name in unfilled if name.startswith(needed)]:
        raise InputError(
            f"The weights {weights} do not fit {config}: {len(missing)} tensors are missing or of "
            f"another shape (first: {missing[0]}). Give weights made for this config."
        )
    return model.eval()


class _Loader(DetectionCheckpointer):
    """detectron2's own loader only logs what does not fit, and leaves those weights random."""

    def read(self, location: str) -> dict[str, Any]:
        return self._load_file(self.path_manager.get_local_path(location))

    def fill(self, state: dict[str, Any]) -> list[str]:
        return self._load_model(state).missing_keys


def _from_timm(settings: Any, name: str) -> tuple[Any, dict[str, Any]]:
    resnet = pretrained_resnet(name)
    if len(resnet.layer3) != {50: 6, 101: 23, 152: 36}.get(settings.MODEL.RESNETS.DEPTH):
        raise InputError(
            f"{name} is no ResNet-{settings.MODEL.RESNETS.DEPTH}. Match it to the config."
        )
    settings.MODEL.RESNETS.STRIDE_IN_1X1 = False
    settings.INPUT.FORMAT = "RGB"
    settings.MODEL.PIXEL_MEAN = [255 * value for value in resnet.pretrained_cfg["mean"]]
    settings.MODEL.PIXEL_STD = [255 * value for value in resnet.pretrained_cfg["std"]]
    state = {}
    for key, tensor in resnet.state_dict().items():
        for pattern, replacement in _TIMM_TO_DETECTRON2:
            key = re.sub(pattern, replacement, key)  # type: ignore[call-overload]
        state[key] = tensor
    return build_model(settings), {"model": state}


def _from_file(model: Any, config: str, weights: str) -> dict[str, Any]:
    try:
        location = (
            model_zoo.get_checkpoint_url(config)
            if weights == "zoo"
            else str(Path(weights).expanduser())
        )
        return _Loader(model).read(location)
    except Exception as error:  # no network, no such file, or no checkpoint
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load the weights {weights!r} for {config} ({reason}). Give a detectron2 "
            "checkpoint file, or timm:NAME."
        ) from error
