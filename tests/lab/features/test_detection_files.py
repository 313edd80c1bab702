"""Detections as other tools number them."""

import json

import numpy as np
import pytest

import crec_lab
from tests.support import pets, write_pets


def load(folder, change, instances=None):
    """The detector finds exactly the annotated objects."""
    instances = instances or pets()
    records = [change(item | {"score": 0.9}) for item in instances["annotations"]]
    (folder / "found.json").write_text(json.dumps(records))
    return crec_lab.load_benchmark(
        **write_pets(folder, instances), detections=folder / "found.json"
    )


def assert_found_the_annotated(benchmark):
    found, objects = benchmark.candidates.boxes, benchmark.objects.boxes
    tested = np.isin(
        objects.image, [e.image for e in benchmark.dataset.examples if e.split != "train"]
    )
    assert found.image.tolist() == objects.image[tested].tolist()
    assert found.category.tolist() == objects.category[tested].tolist()
    assert found.xywh.tolist() == objects.xywh[tested].tolist()


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d | {"image_id": str(d["image_id"]), "bbox": [*map(str, d["bbox"])]},
        lambda d: d | {"image_id": f"pet {d['image_id']}", "category_id": d["category_id"] - 1},
        lambda d: d | {"image_id": f"pet {d['image_id']}.png"},
        lambda d: {"box": d.pop("bbox")} | d,
        lambda d: (
            d
            | {
                "category_id": 20 - d["category_id"],
                "category_name": ["dog", "cat"][d["category_id"] - 1],
            }
        ),
    ],
)
def test_ids_as_text_or_stems_and_the_detectors_own_classes_are_matched(tmp_path, change):
    assert_found_the_annotated(load(tmp_path, change))


def test_numbers_that_could_pass_for_ids_are_read_as_the_boxes_say(tmp_path):
    instances = pets()
    instances["categories"] = [{"id": 0, "name": "pets"}, *instances["categories"]]
    for image in instances["images"]:
        image["file_name"] = f"{13 - image['id']:04}.jpg"

    def as_ultralytics(d):
        return d | {"image_id": 13 - d["image_id"], "category_id": d["category_id"] - 1}

    assert_found_the_annotated(load(tmp_path, as_ultralytics, instances))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d | {"category_id": 15 + d["category_id"]}, "not the detector's class numbers"),
        (lambda d: d | {"bbox": [side / 96 for side in d["bbox"]]}, "found.json are fractions"),
        (lambda d: d | {"image_id": "another photograph"}, "Check that its image ids"),
    ],
)
def test_what_cannot_be_matched_is_refused(tmp_path, change, message):
    with pytest.raises(crec_lab.InputError, match=message):
        load(tmp_path, change)
