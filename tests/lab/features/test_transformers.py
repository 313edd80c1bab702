"""DETR, ViT and DINOv2 with real weights from huggingface.co, and the features beside them."""

import os
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import torch
from matplotlib.cbook import get_sample_data
from safetensors.torch import load_file, save_file

from crec_lab import InputError
from crec_lab.benchmark import Features
from crec_lab.data.boxes import iou
from crec_lab.lab.features import make_extractor
from crec_lab.lab.features.detr import DETR, hub_detector
from crec_lab.lab.features.labels import joined


def or_skip(load):
    pytest.importorskip("transformers")
    try:
        return load()
    except InputError as error:
        pytest.skip(f"needs pretrained weights: {error}")


def test_detr_finds_a_person_where_she_is_and_works_from_a_folder_offline(tmp_path):
    detector, photo = or_skip(lambda: hub_detector(DETR)), PIL.Image.new("RGB", (1300, 600), "grey")
    photo.paste(PIL.Image.open(get_sample_data("grace_hopper.jpg")), (788, 0))
    found = detector(photo)
    people = [box for name, box, score in found if name == "person" and score > 0.9]
    assert len(people) == 1 and iou(people[0], [788, 20, 512, 580]) > 0.8
    assert all(
        x >= 0 and y >= 0 and x + w <= 1300.01 and y + h <= 600.01 for _, (x, y, w, h), _ in found
    )
    for part in (detector.model, detector.processor):
        part.save_pretrained(tmp_path / "detr")
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
    }
    done = subprocess.run(
        [sys.executable, "-c", "from crec_lab.course.doctor import detector; print(detector())"],
        env=os.environ | offline | {"CREC_LAB_DETECTOR": str(tmp_path / "detr")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0
    assert all(line.startswith("Loading weights") for line in done.stderr.strip().splitlines())


def test_a_downloaded_model_opens_no_connection():
    or_skip(lambda: hub_detector(DETR))
    code = """
import sys
sys.addaudithook(lambda event, given: event == "socket.getaddrinfo" and print(given))
from crec_lab.course.doctor import detector
detector()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ""


def test_without_transformers_the_mend_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"pip install .*photographs"):
        make_extractor("hf:facebook/dinov2-small", None, 2, 64, "cpu")


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "google/vit-base-patch16-224"])
def test_features_follow_their_boxes_to_the_edges(name):
    extract = or_skip(lambda: make_extractor(f"hf:{name}", None, 2, 128, "cpu"))
    boxes = np.array([[0, 0, 70, 70], [115, 260, 70, 70]])

    def with_patch(x, y, w, h):
        photo = PIL.Image.new("RGB", (185, 330), "navy")
        photo.paste("yellow", (x, y, x + w, y + h))
        return extract(photo, boxes)[0]

    (patch, background), (emptied, moved) = (with_patch(*box) for box in boxes)
    assert patch.shape == (4, extract.channels[0])
    distances = [np.linalg.norm(patch.mean(0) - other.mean(0)) for other in (moved, background)]
    assert distances[0] < distances[1]


def test_colours_by_hand():
    photo = PIL.Image.new("RGB", (48, 48), "white")
    photo.paste("red", (0, 0, 24, 24))
    photo.paste((0, 0, 100), (24, 0, 36, 24))
    [cells], _ = make_extractor("colours", None, 2, 64, "cpu")(photo, np.array([[0, 0, 48, 48]]))
    shares = [{at: round(float(v) ** 2, 3) for at, v in enumerate(cell) if v} for cell in cells]
    assert shares == [{4: 1}, {2: 0.5, 19: 0.5}, {2: 1}, {2: 1}]  # bright red; white, dark blue


def test_a_joined_look_is_as_long_as_the_label():
    label, look = np.array([[[0, 1]]]), np.array([[[3, 4], [0, 0]]])
    both = joined(*(Features(part, part, part[:, 0], part) for part in (label, look)))
    assert both.low.ravel() == pytest.approx([0, 1, 0.6, 0.8, 0, 1, 0, 0], abs=1e-3)


def saved_vit(folder, dtype):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "patch_size": 8}
    torch.manual_seed(0)
    config = transformers.ViTConfig(num_hidden_layers=2, image_size=32, **sizes)
    transformers.ViTModel(config, add_pooling_layer=False).to(dtype).save_pretrained(folder)
    transformers.ViTImageProcessor().save_pretrained(folder)
    return f"hf:{folder}"


def test_half_precision_works_and_missing_weights_are_refused(tmp_path):
    photo, box = PIL.Image.new("RGB", (32, 32), "red"), np.array([[0, 0, 16, 16]])
    whole, half = (
        make_extractor(saved_vit(tmp_path / name, dtype), None, 2, 32, "cpu")(photo, box)[1]
        for name, dtype in (("whole", torch.float32), ("half", torch.float16))
    )
    assert half == pytest.approx(whole, abs=0.02)
    weights = load_file(tmp_path / "whole/model.safetensors")
    del weights[min(weights)]
    save_file(weights, tmp_path / "half/model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="lacks 1 of its weights"):
        make_extractor(f"hf:{tmp_path / 'half'}", None, 2, 32, "cpu")


def test_a_detector_that_needs_its_own_size_works(tmp_path):
    transformers = pytest.importorskip("transformers")
    stages = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "out_indices": [2, 3, 4]}
    config = transformers.RTDetrConfig(
        backbone_config=transformers.RTDetrResNetConfig(embedding_size=8, **stages),
        **dict.fromkeys(["encoder_in_channels", "decoder_in_channels"], [8] * 3),
        **dict.fromkeys(["encoder_hidden_dim", "d_model", "encoder_ffn_dim"], 8),
        decoder_layers=1,
        num_queries=10,
    )
    torch.manual_seed(0)
    transformers.RTDetrForObjectDetection(config).save_pretrained(tmp_path)
    transformers.RTDetrImageProcessor().save_pretrained(tmp_path)
    found = hub_detector(str(tmp_path))(PIL.Image.new("RGB", (500, 333)))
    assert found and all(x + w <= 500.01 and y + h <= 333.01 for _, (x, y, w, h), _ in found)
