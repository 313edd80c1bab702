"""The two ResNet extractors, with real ImageNet weights from huggingface.co."""

import json
import pickle
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import torch

import crec_lab
from crec_lab import InputError, load_benchmark, load_dataset
from crec_lab.lab.features import RESNET_50_C4, RESNET_101_C4, make_extractor
from crec_lab.lab.features.detections import detected_boxes
from tests.support import tiny_annotations, write_refer

PATCH, BACKGROUND = [120, 250, 50, 60], [10, 20, 50, 60]


def extractor(features, weights=None, grid=7):
    pytest.importorskip(features.partition(":")[0])
    try:
        return make_extractor(features, weights, grid, 160, "cpu")
    except InputError as error:
        if "huggingface.co" in str(error):
            pytest.skip(f"needs pretrained weights: {error}")
        raise


@pytest.fixture(scope="module")
def detectron():
    return extractor("detectron2")


@pytest.fixture(scope="module")
def timm():
    return extractor("timm:resnet50.a1_in1k")


def with_patch(box):
    photo = PIL.Image.new("RGB", (185, 330), (20, 20, 20))
    photo.paste((255, 230, 0), (box[0], box[1], box[0] + box[2], box[1] + box[3]))
    return photo


def test_detectron2_and_timm_agree_on_the_same_weights(detectron, timm):
    torch.manual_seed(0)
    rgb = 255 * torch.rand(3, 70, 93)
    with torch.no_grad():
        ours, theirs = detectron.stride_16_map(rgb), timm.stride_16_map(rgb)
    assert ours.shape == (1, 1024, 5, 6) and ours.std() > 0.1
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-3)
    maps = [one(with_patch(PATCH), np.array([PATCH])) for one in (detectron, timm)]
    assert [part.shape for part in maps[0]] == [(1, 49, 1024), (1, 49, 2048)]
    for a, b in zip(*maps, strict=True):
        np.testing.assert_allclose(a, b, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["seresnet50", "resnet50_gn"])
def test_detectron2_refuses_a_resnet_with_other_layers(name, monkeypatch):
    pytest.importorskip("detectron2")
    resnet = pytest.importorskip("timm").create_model(name, zero_init_last=False)
    monkeypatch.setattr("crec_lab.lab.features.detectron_model.pretrained_resnet", lambda _: resnet)
    with pytest.raises(InputError, match="has layers that|do not fit"):
        extractor("detectron2", f"timm:{name}")


@pytest.mark.parametrize("name", ["detectron", "timm"])
def test_features_follow_their_boxes(name, request):
    extract, boxes = request.getfixturevalue(name), np.array([PATCH, BACKGROUND])
    patch, background = extract(with_patch(PATCH), boxes)[0].mean(axis=1)
    emptied, moved = extract(with_patch(BACKGROUND), boxes)[0].mean(axis=1)
    norm = np.linalg.norm
    assert norm(patch - moved) < 0.6 * min(norm(patch - background), norm(patch - emptied))


@pytest.fixture(scope="module")
def checkpoint(detectron, tmp_path_factory):
    """A whole Mask R-CNN, saved by detectron2 itself."""
    from detectron2.checkpoint import DetectionCheckpointer

    folder = tmp_path_factory.mktemp("weights")
    DetectionCheckpointer(detectron.model, str(folder)).save("model")
    return folder / "model.pth"


def test_a_checkpoint_file_and_the_zoos_format_load_and_say_what_they_saw(
    detectron, checkpoint, monkeypatch
):
    state = torch.load(checkpoint, weights_only=True)["model"]
    zoo = {"model": {k: v.numpy() for k, v in state.items()}, "__author__": "Detectron2 Model Zoo"}
    (zoo_file := checkpoint.with_suffix(".pkl")).write_bytes(pickle.dumps(zoo))
    monkeypatch.setattr("detectron2.model_zoo.get_checkpoint_url", lambda config: str(zoo_file))
    from_file, from_zoo = (
        extractor(f"detectron2:{RESNET_50_C4}", w) for w in (str(checkpoint), None)
    )
    assert len({e.identity["weights_sha256"] for e in (detectron, from_file, from_zoo)}) == 1
    assert not detectron.caveats
    assert "If" in from_file.caveats[0] and "were trained on COCO" in from_zoo.caveats[0]


@pytest.mark.parametrize(
    ("features", "weights", "message"),
    [
        (f"detectron2:{RESNET_101_C4}", "CHECKPOINT", "tensors are missing"),
        (f"detectron2:{RESNET_101_C4}", "timm:resnet50.a1_in1k", "no ResNet-101"),
        ("detectron2", "nowhere.pth", "Cannot load the weights"),
        ("detectron2:nothing.yaml", None, "Cannot read the detectron2 config"),
        ("detectron2:COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml", None, "not a C4 model"),
        ("timm:vit_base_patch16_224", None, "no ResNet"),
    ],
)
def test_what_does_not_fit_is_refused(checkpoint, features, weights, message):
    with pytest.raises(InputError, match=message):
        extractor(features, weights and weights.replace("CHECKPOINT", str(checkpoint)))


class Touches:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return open, (str(self.file), "w")


@pytest.mark.parametrize("suffix", [".pkl", ".pth", ".pyth"])
def test_a_weights_file_runs_no_code(tmp_path, suffix):
    pytest.importorskip("detectron2")
    content, file = {"model": Touches(tmp_path / "ran")}, tmp_path / f"weights{suffix}"
    file.write_bytes(pickle.dumps(content)) if suffix == ".pkl" else torch.save(content, file)
    with pytest.raises(InputError, match="only arrays|more than tensors"):
        extractor("detectron2", str(file))
    assert not (tmp_path / "ran").exists()


def test_a_detectron2_detector_gives_boxes_in_the_images_own_pixels(detectron, tmp_path):
    from detectron2.checkpoint import DetectionCheckpointer
    from detectron2.modeling import build_model

    config = detectron.settings.clone()
    config.merge_from_list(["MODEL.ROI_HEADS.NUM_CLASSES", 2, "INPUT.MIN_SIZE_TEST", 150])
    config.merge_from_list(["MODEL.RPN.POST_NMS_TOPK_TEST", 5])
    (tmp_path / "tiny.yaml").write_text(config.dump())
    model = build_model(config)
    model.backbone.load_state_dict(detectron.model.backbone.state_dict())
    model.roi_heads.box_predictor.cls_score.bias.data[1] = 50  # it sees dogs everywhere
    DetectionCheckpointer(model, str(tmp_path)).save("dogs")
    folder = write_refer(tmp_path / "data", *tiny_annotations())
    for id in (1, 2):
        PIL.Image.new("RGB", (100, 50), "grey").save(folder / f"{id}.png")
    source = f"detectron2:{tmp_path / 'tiny.yaml'}"
    boxes = detected_boxes(load_dataset(folder), source, str(tmp_path / "dogs.pth"), "cpu")
    assert set(boxes.image) == {0, 1} and set(boxes.category) == {1}
    assert (boxes.xywh[:, :2] + boxes.xywh[:, 2:] <= [100.01, 50.01]).all()


def test_without_detectron2_one_line_says_how_to_get_it(scenes):
    code = "import sys; sys.modules['detectron2'] = None; from crec_lab.cli import main; main()"
    command = [sys.executable, "-c", code, "extract", "--data", scenes, "--features", "detectron2"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "make env" in line and "timm:" in line


def test_the_paper_preset_trains_on_real_7_by_7_features(real_data, detectron, tmp_path):
    photos = real_data / "photos"
    refs = pickle.loads((photos / "refcoco/refs(unc).p").read_bytes())
    people = [ref for ref in refs if ref["category_id"] == 1]
    few = [
        ref for s in ("train", "val", "testA") for ref in [r for r in people if r["split"] == s][:2]
    ]
    write_refer(
        tmp_path / "refcoco", json.loads((photos / "refcoco/instances.json").read_text()), few
    )
    (tmp_path / "images").symlink_to(photos / "images")
    benchmark = load_benchmark(
        tmp_path, tasks="person", preset="paper", features="detectron2", image_size=160
    )
    assert benchmark.objects.features.high.shape[1:] == (49, 2048)
    run = crec_lab.run("finetune", benchmark, preset="paper", epochs=3, folder=tmp_path)
    assert run.stages[1]["steps"] == 3 and run.settings["width"] == 512
    assert not torch.equal(run.model(0).subject.fuse.weight, run.model(1).subject.fuse.weight)
