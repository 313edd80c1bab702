"""`ground`, its command and its explorer, on photographs that are in no dataset."""

import io
import json
import shutil
from datetime import datetime
from types import SimpleNamespace

import ipywidgets
import numpy as np
import PIL.Image
import pytest
from matplotlib.text import Text

import crec_lab
from crec_lab import InputError
from crec_lab.cli import main
from crec_lab.lab.analysis import photograph
from crec_lab.lab.datasets.photos import find_photo
from tests.support import QUICK, pets, write_pets

LEFT, RIGHT = (6.0, 10.0, 20.0, 30.0), (60.0, 9.0, 30.0, 20.0)
FOUND = [("Dog", list(RIGHT), 0.9), ("hat", [0, 0, 5, 5], 0.99), ("dog", list(LEFT), 0.8)]


@pytest.fixture(scope="module")
def handed_out(tmp_path_factory):
    """Runs on label features, whose data is gone."""
    folder = tmp_path_factory.mktemp("class")
    benchmark = crec_lab.load_benchmark(**write_pets(folder / "data"))
    crec_lab.compare(["joint", "lexicon"], benchmark, folder=folder / "runs", epochs=40, workers=1)
    shutil.rmtree(folder / "data")
    return shutil.move(folder / "runs", folder / "memory stick")


@pytest.fixture
def detector(monkeypatch, tmp_path):
    """A stand-in that finds two dogs and a hat, and counts its calls."""
    stand_in = SimpleNamespace(sizes=[], found=FOUND)
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        photograph,
        "hub_detector",
        lambda _: lambda p: stand_in.sizes.append(p.size) or stand_in.found,
    )
    (exif := PIL.Image.Exif())[274] = 6
    PIL.Image.new("RGB", (64, 96), "tan").save(tmp_path / "phone.jpg", exif=exif)
    monkeypatch.chdir(tmp_path)
    return stand_in


def boxes_of(dataset, image):
    rows = dataset.objects.of_image(image)
    names = [dataset.categories[at].name for at in dataset.objects.category[rows]]
    return [
        (*box, name) for box, name in zip(dataset.objects.xywh[rows].tolist(), names, strict=True)
    ]


@pytest.mark.parametrize("features", ["labels", "pixels", "labels+colours"])
def test_it_picks_what_evaluation_picked_whatever_the_order_of_the_boxes(
    benchmark, backbone, features
):
    benchmark = crec_lab.load_benchmark(**benchmark.source | {"features": features})
    run, dataset = crec_lab.run("lexicon", benchmark, backbone=backbone, **QUICK), benchmark.dataset
    for stage in (1, None):
        saved = run.checkpoint(stage or -1)
        for id, choice in [*zip(saved["ids"], saved["choice"], strict=True)][::12]:
            example = dataset.examples[id]
            path, boxes = (
                find_photo(dataset, dataset.images[example.image]),
                boxes_of(dataset, example.image),
            )
            answer = crec_lab.ground(run, path, example.text, boxes, stage)
            assert answer.box == tuple(dataset.objects.xywh[choice])
            turned = crec_lab.ground(run, path, example.text, boxes[::-1], stage)
            assert turned.scores[::-1] == pytest.approx(answer.scores, abs=1e-4)
    assert sum(answer.module_weights.values()) == pytest.approx(1)


def test_a_folder_alone_answers_and_a_photograph_is_detected_once(handed_out, detector):
    [folder] = handed_out.glob("joint*")
    upright = PIL.Image.open("phone.jpg").transpose(PIL.Image.Transpose.ROTATE_270)
    for image in (
        "phone.jpg",
        PIL.Image.open("phone.jpg"),
        np.array(upright),
        np.array(upright) / 255,
    ):
        assert crec_lab.ground(folder, image, "LEFT one!").box == LEFT
        answer = crec_lab.ground(folder, image, "right zorbly one")
        assert (answer.box, answer.unknown_words, len(answer.scores)) == (RIGHT, ["zorbly"], 2)
    assert detector.sizes == [(96, 64)]
    assert {"image/png", "text/html"} == answer._repr_mimebundle_().keys()


def test_where_nothing_is_found_the_box_is_none(handed_out, detector):
    detector.found = FOUND[1:2]
    for boxes in (None, []):
        answer = crec_lab.ground(next(handed_out.iterdir()), "phone.jpg", "left one", boxes)
        assert answer.box is None and "nothing" in repr(answer) and answer.figure.png()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": "gone.jpg"}, "gone.jpg"),
        ({"image": np.zeros((3, 64, 96))}, r"\(height, width, 3\)"),
        ({"expression": "?"}, "no words"),
        ({"boxes": [LEFT]}, "category name"),
        ({"boxes": [(*LEFT, "dogs")]}, "no category 'dogs'. Try: dog"),
        ({"boxes": [(0.1, 0.1, 0.5, 0.5, "dog")]}, "fractions"),
        ({"stage": 9}, "stage must be at most"),
    ],
)
def test_bad_arguments_are_explained(handed_out, detector, change, message):
    given = {"run": next(handed_out.iterdir()), "image": "phone.jpg", "expression": "left"}
    with pytest.raises(InputError, match=message):
        crec_lab.ground(**given | change)


def test_a_run_of_format_1_needs_its_annotations(scenes, benchmark, tmp_path):
    labels = crec_lab.load_benchmark(**benchmark.source | {"features": "labels"})
    run = crec_lab.run("finetune", labels, folder=tmp_path, **QUICK)
    question = np.zeros((192, 256, 3), np.uint8), "left dog", boxes_of(labels.dataset, 0)
    expected, saved = (
        crec_lab.ground(run, *question).scores,
        json.loads((run.folder / "run.json").read_bytes()),
    )
    del saved["data"]["categories"], saved["data"]["extractor"], saved["trained_at"]
    saved["data"]["source"]["data"] = "moved"
    (run.folder / "run.json").write_text(json.dumps(saved | {"format_version": 1}))
    with pytest.raises(InputError, match="needs the annotations .* data="):
        crec_lab.ground(run.folder, *question)
    assert crec_lab.ground(run.folder, *question, data=scenes).scores.tolist() == expected.tolist()


def test_the_command_prints_and_draws_the_pick_after_each_task(handed_out, detector, capsys):
    main(["ground", str(handed_out), "phone.jpg", "left one"])
    printed = capsys.readouterr().out
    assert "joint: dog at x 6, y 10, size 20x30" in printed and "lexicon, after task 2: " in printed
    assert PIL.Image.open("grounding.png").width == 840
    with pytest.raises(SystemExit, match="the photograph itself"):
        main(["ground", str(handed_out), "phone.jpg", "left", "--out", "phone.jpg"])


def upload(explorer, content):
    file = {
        "name": "<b>.jpg",
        "type": "",
        "size": 0,
        "last_modified": datetime.now(),
        "content": memoryview(content),
    }
    is_old = ipywidgets.__version__ < "8"
    explorer.controls["upload"].set_trait("value", {file["name"]: file} if is_old else (file,))


def test_the_explorer_takes_an_upload_a_path_and_the_same_upload_again(handed_out, detector):
    explorer = crec_lab.explore_photograph(crec_lab.load_runs(handed_out), expression="left $x^2$")
    assert explorer.figure is None and "under 10 MB" in explorer.caption.value
    PIL.Image.new("CMYK", (100, 70)).save(file := io.BytesIO(), "jpeg")
    shapes = []
    for step in ("upload", '"phone.jpg"', "upload"):
        if step == "upload":
            upload(explorer, file.getvalue())
        else:
            explorer.controls["path"].value = step
        shapes.append(explorer.figure.photographs[0])
    assert detector.sizes == [(100, 70), (96, 64)] and shapes[0] == shapes[2] != shapes[1]
    assert "does not know: x, 2" in explorer.caption.value
    assert [t.get_text().lower() for t in explorer.figure.findobj(Text)].count("dog") == 3
    upload(explorer, b"no image")
    assert explorer.figure is None and "&lt;b&gt;.jpg" in explorer.caption.value


def test_a_run_on_the_scenes_takes_a_scene_and_says_what_a_photograph_needs(runs, detector):
    explorer = crec_lab.explore_photograph(runs)
    assert explorer.figure and "crec-lab fetch refcoco" in explorer.caption.value
    with pytest.raises(InputError, match="crec-lab fetch refcoco"):
        crec_lab.ground(runs[0], "phone.jpg", "left dog")


def test_detections_from_the_hub_are_matched_by_name(tmp_path, monkeypatch):
    class Detector:
        identity, names = "stand-in", {1: "hat", 17: "cat", 18: "dog"}

        def __call__(self, _):
            return [("cat", list(LEFT), 0.9), ("hat", list(RIGHT), 0.9)]

    monkeypatch.setattr("crec_lab.lab.features.detections.hub_detector", lambda *_: Detector())
    for image in pets()["images"]:
        PIL.Image.new("L", (96, 64), image["id"]).save(tmp_path / image["file_name"])
    boxes = crec_lab.load_benchmark(**write_pets(tmp_path), detections="hf:any").candidates.boxes
    assert set(boxes.category) == {1} and {*map(tuple, boxes.xywh)} == {LEFT}
