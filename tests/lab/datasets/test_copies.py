"""Exports that hold something twice, or hold nothing where a value belongs."""

import json
import zipfile

import numpy as np
import PIL.Image
import pytest

import crec_lab
from crec_lab import InputError
from crec_lab.evaluation import is_correct
from tests.support import pets, tiny_annotations, write_pets, write_refer


def draw(folder, instances, shade=lambda image: image["id"]):
    for image in instances["images"]:
        PIL.Image.new("L", (96, 64), shade(image)).save(folder / image["file_name"])


def test_one_photograph_is_never_in_both_train_and_test(tmp_path):
    arguments = write_pets(tmp_path)
    draw(tmp_path, pets())
    crec_lab.load_benchmark(**arguments)
    draw(tmp_path, pets(), shade=lambda image: image["id"] % 2)
    with pytest.raises(InputError, match=r"pet \d+.png and its copy pet \d+.png is in both"):
        crec_lab.load_benchmark(**arguments)

    listed_twice = pets()
    for image in listed_twice["images"]:
        image["file_name"] = "absent.png"
    with pytest.raises(InputError, match="image absent.png is in both"):
        crec_lab.load_benchmark(**write_pets(tmp_path, listed_twice))


def test_a_copy_of_the_targets_box_is_right_only_with_its_category(tmp_path):
    instances = pets()
    arguments, first = write_pets(tmp_path, instances), instances["annotations"][0]
    instances["annotations"] += [first | {"id": 100}, first | {"id": 101, "category_id": 2}]
    arguments["data"].write_text(json.dumps(instances))
    benchmark = crec_lab.load_benchmark(**arguments)
    # The first image's rows: the target, its neighbour, its copy, and the same box as a cat.
    correct = is_correct(benchmark, np.zeros(4, int), np.arange(4))
    assert correct.tolist() == [True, False, True, False]


def test_a_zip_from_powershell_is_read_as_its_folders(tmp_path):
    arguments = write_pets(tmp_path)
    draw(tmp_path, pets())
    with zipfile.ZipFile(export := tmp_path / "zipped.zip", "w") as archive:
        for file in [arguments["data"], *tmp_path.glob("*.png")]:
            member = zipfile.ZipInfo()  # whose constructor would mend the name on Windows
            member.filename = (
                "a\\result.json" if file.suffix == ".json" else f"a\\images\\{file.name}"
            )
            archive.writestr(member, file.read_bytes())
    clean = crec_lab.load_benchmark(**arguments, features="pixels")
    zipped = crec_lab.load_benchmark(**arguments | {"data": export}, features="pixels")
    assert np.array_equal(zipped.objects.features.high, clean.objects.features.high)


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        ("categories", "name"),
        ("annotations", "bbox"),
        ("annotations", "id"),
        ("images", "file_name"),
    ],
)
def test_a_null_is_refused_by_its_fields_name(tmp_path, kind, field):
    arguments, instances = write_pets(tmp_path), pets()
    instances[kind][0][field] = None
    arguments["data"].write_text(json.dumps(instances))
    with pytest.raises(InputError, match=f"'{field}' is missing or null"):
        crec_lab.load_benchmark(**arguments)


def test_refclef_is_refused_by_name(tmp_path):
    for split_by in ("unc", "berkeley"):
        write_refer(tmp_path / "refclef", *tiny_annotations(), split_by)
    with pytest.raises(InputError, match="is RefCLEF"):
        crec_lab.load_dataset(tmp_path)
