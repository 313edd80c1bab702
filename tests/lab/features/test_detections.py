import json

import pytest

import crec_lab
from crec_lab import InputError
from crec_lab.lab.features.detections import keep_confident
from tests.support import QUICK, tiny_annotations, write_refer


def detection(box, score=0.9, category=1, image=1):
    return {"image_id": image, "category_id": category, "bbox": box, "score": score}


def load(tmp_path, detections):
    (tmp_path / "found.json").write_text(json.dumps(detections))
    instances, refs = tiny_annotations()
    instances["images"].append(instances["images"][0] | {"id": 3, "file_name": "train.png"})
    instances["annotations"].append(instances["annotations"][0] | {"id": 31, "image_id": 3})
    refs[0] |= {"ann_id": 31, "image_id": 3}
    folder = write_refer(tmp_path / "data", instances, refs)
    return crec_lab.load_benchmark(
        folder, tasks="person+animal", detections=tmp_path / "found.json"
    )


def test_the_threshold_drops_until_something_survives_and_twins_are_suppressed():
    sure, twin, dog = (
        detection([0, 0, 10, 10]),
        detection([1, 0, 10, 10], 0.8),
        detection([0, 0, 10, 10], 0.7, 18),
    )
    unsure, hopeless = detection([50, 0, 9, 9], 0.5), detection([70, 0, 9, 9], 0.3)
    assert keep_confident([twin, unsure, dog, sure]) == [sure, dog]
    assert keep_confident([hopeless, unsure]) == [unsure]


@pytest.mark.parametrize(("width", "accuracy"), [(11, 50), (10, 0)])
def test_a_detection_is_right_above_half_overlap(tmp_path, width, accuracy):
    """One candidate, two test expressions; one's target is [60, 0, 20, 20]."""
    run = crec_lab.run("finetune", load(tmp_path, [detection([60, 0, width, 20])]), **QUICK)
    row = crec_lab.results_table([run]).iloc[0]
    assert (row.LA, row.boxes) == (accuracy, "detected") and "trained on COCO" in row.caveats


def test_an_image_without_detections_is_a_miss(tmp_path):
    benchmark = load(tmp_path, [detection([5, 5, 50, 30], image=2)])
    assert crec_lab.run("finetune", benchmark, split="val", **QUICK).metrics()["LA"] == 100
    assert crec_lab.run("finetune", benchmark, split="test", **QUICK).metrics()["LA"] == 0


@pytest.mark.parametrize(
    ("detections", "message"),
    [
        ({"images": []}, "not a COCO results file"),
        ([detection([1, 2, 3])], "not a COCO results file"),
        ([detection([1, 2, 3, 4], category=0)], "such as 0"),
        ([detection([1, 2, 3, 4], image=77)], "no detection in any"),
    ],
)
def test_bad_files_are_explained(tmp_path, detections, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, detections)
