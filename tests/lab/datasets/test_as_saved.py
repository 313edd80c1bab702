"""Files as other tools, phones and cameras write them."""

import gzip
import io
import json
import shutil

import numpy as np
import PIL.Image
import pytest

import crec_lab
from crec_lab import InputError
from crec_lab.lab.analysis.photograph import read_photograph
from crec_lab.lab.datasets.photos import as_displayed, open_photo
from tests.support import pets, tiny_annotations, write_pets, write_refer

RAMP = np.tile(np.arange(256), (4, 1))


def test_a_datasets_name_and_its_images_folder_may_have_capitals(tmp_path):
    home = write_refer(tmp_path / "a/RefCOCOg", *tiny_annotations(), "umd")
    (images := tmp_path / "a/Images/Train2014").mkdir(parents=True)
    PIL.Image.new("RGB", (100, 50)).save(images / "1.png")
    shutil.make_archive(tmp_path / "b/RefCOCOg", "zip", home)
    for path in (home, home.parent, tmp_path / "b"):
        for name in (None, "refcocog", "RefCOCOg"):
            assert crec_lab.load_dataset(path, dataset=name).name == "refcocog"
    dataset = crec_lab.load_dataset(home.parent)
    assert open_photo(dataset, dataset.images[0]).size == (100, 50)


def test_a_missing_size_is_read_from_the_image_as_it_is_displayed(tmp_path):
    instances, exif = pets(), PIL.Image.Exif()
    exif[274] = 6  # a quarter turn
    (tmp_path / "Data").mkdir()
    for image in instances["images"]:
        image.update(width=0, height=None, file_name=f"{image['id']}.jpg")
        photo = PIL.Image.new("L", (64, 96), 9 * image["id"])
        photo.save(tmp_path / "Data" / image["file_name"], exif=exif)
    dataset = crec_lab.load_benchmark(**write_pets(tmp_path, instances)).dataset
    assert {(image.width, image.height) for image in dataset.images} == {(96, 64)}
    assert open_photo(dataset, dataset.images[0]).size == (96, 64)


@pytest.mark.parametrize("shift", [-1, 1])
def test_classes_that_are_all_off_by_one_are_matched_with_a_warning(tmp_path, caplog, shift):
    instances = pets()
    instances["categories"] += [{"id": id, "name": f"unused {id}"} for id in (0, 3)]
    found = [
        item | {"score": 1, "category_id": item["category_id"] + shift}
        for item in instances["annotations"]
    ]
    (file := tmp_path / "found.json").write_text(json.dumps(found))
    benchmark = crec_lab.load_benchmark(**write_pets(tmp_path, instances), detections=file)
    assert set(benchmark.candidates.boxes.category) == set(benchmark.objects.boxes.category)
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_classes_that_do_not_match_the_annotated_ones_are_refused(tmp_path):
    instances = pets()
    swapped = [
        item | {"score": 1, "category_id": 3 - item["category_id"]}
        for item in instances["annotations"]
    ]
    (file := tmp_path / "found.json").write_text(json.dumps(swapped))
    with pytest.raises(InputError, match="matches only 0% of the time"):
        crec_lab.load_benchmark(**write_pets(tmp_path, instances), detections=file)


@pytest.mark.parametrize(
    ("box", "degrees", "upright"),
    [
        ([20, 20, 40, 10], 0, [20, 20, 40, 10]),
        ([20, 20, 40, 10], 270.0, [35, 5, 10, 40]),
        ([20, 20, 20, 20], "45", [15.86, 15.86, 28.28, 28.28]),  # the diagonal is 20 √2
        ([20, 0, 40, 10], 90, [35, 0, 10, 25]),  # cut off at the image's top
    ],
)
def test_a_rotated_box_of_cvat_becomes_the_upright_box_around_it(tmp_path, box, degrees, upright):
    instances = pets()
    instances["annotations"][0] |= {"bbox": box, "attributes": {"rotation": degrees}}
    dataset = crec_lab.load_benchmark(**write_pets(tmp_path, instances)).dataset
    assert dataset.objects.xywh[0].tolist() == pytest.approx(upright, abs=0.01)


def test_a_rotation_that_is_no_angle_is_refused(tmp_path):
    instances = pets()
    instances["annotations"][0]["attributes"] = {"rotation": "clockwise"}
    with pytest.raises(InputError, match="annotation 0 needs .* rotation in degrees"):
        crec_lab.load_benchmark(**write_pets(tmp_path, instances))


@pytest.mark.parametrize("split", ["val", "test"])
def test_an_image_that_is_trained_on_cannot_be_measured_on(tmp_path, split):
    splits = [("train", "val", "test")[id // 4 % 3] for id in range(28)]
    splits[1] = split
    files, lines = write_pets(tmp_path), [f"{id},one,{s}" for id, s in enumerate(splits)]
    files["expressions"].write_text("\n".join(["annotation_id,expression,split", *lines]))
    with pytest.raises(InputError, match=f"pet 0.png is in both train and {split}"):
        crec_lab.load_benchmark(**files)


def test_a_datasets_name_without_its_path_is_refused():
    for load in (crec_lab.load_dataset, crec_lab.load_benchmark):
        with pytest.raises(InputError, match="refcoco needs the path"):
            load(dataset="refcoco")


def test_small_data_keeps_its_rare_words_by_default(tmp_path):
    files = write_pets(tmp_path) | {"min_word_count": None}
    assert crec_lab.load_benchmark(**files).source["min_word_count"] == 6
    lines = [f"{id},pet{id // 2}" for id in range(28)]
    files["expressions"].write_text("\n".join(["annotation_id,expression", *lines]))
    benchmark = crec_lab.load_benchmark(**files)
    assert benchmark.source["min_word_count"] == 1 and "too rare" not in str(benchmark.caveats)


@pytest.mark.parametrize(
    ("name", "content", "as_refer", "as_export"),
    [
        ("a.tar.gz", gzip.compress(b"a"), "not a zip.*unpack", "another format.*unpack"),
        ("a.zip", b"7z\xbc\xaf", "not a zip", "not a zip"),
        ("a.zip", b"<html>", "Download it again", "Download it again"),
        ("a.arrow", b"ARROW1", "is Arrow", "another format"),
        ("a.jsonl", b'{"a": 1}\n{"a": 2}', "is JSON Lines", "like JSON Lines"),
    ],
    ids=range(5),
)
def test_another_format_is_refused_for_what_it_is(tmp_path, name, content, as_refer, as_export):
    (file := tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=as_refer):
        crec_lab.load_dataset(file)
    with pytest.raises(InputError, match=as_export):
        crec_lab.load_dataset(file, expressions=write_pets(tmp_path)["expressions"])


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("uint16", 65535), ("uint16", 4095), ("int32", 65535), ("float32", 1), ("float32", 255)],
)
def test_a_deep_image_keeps_its_picture(tmp_path, dtype, white):
    image = PIL.Image.fromarray((RAMP * white / 255).astype(dtype))
    image.save(tmp_path / "deep.tif")
    for source in (image, tmp_path / "deep.tif"):
        assert abs(np.asarray(read_photograph(source).pixels)[..., 0] - RAMP).max() <= 1


def test_an_image_that_cannot_be_used_gets_advice(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(99, 99), dtype=np.uint8)
    PIL.Image.fromarray(noise).save(whole := tmp_path / "whole.jpg")
    (cut := tmp_path / "cut.jpg").write_bytes(whole.read_bytes()[:2000])
    for source in (cut, PIL.Image.open(cut)):
        with pytest.raises(InputError, match="truncated.*Get a new copy"):
            read_photograph(source)
    for value in (-1, np.nan, 1e6):
        with pytest.raises(InputError, match="not all between 0 and 65,535.*convert"):
            read_photograph(PIL.Image.new("F", (2, 2), value))
    with pytest.raises(InputError, match=r"image mine.png \(not a known format\)"):
        as_displayed(io.BytesIO(b"text"), "mine.png")
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(InputError, match="megapixels. Make it smaller"):
        read_photograph(whole)


def test_a_phrase_that_is_cut_says_so(tiny, caplog):
    run, image = crec_lab.run("finetune", tiny, epochs=1), PIL.Image.new("RGB", (96, 64))
    short, long = (
        crec_lab.ground(run, image, "one " * words + "far left", [(1, 1, 30, 30, "dog")])
        for words in (8, 10)
    )
    assert (short.unread_words, long.unread_words) == ([], ["far", "left"])
    assert caplog.text.count("its end is cut: “far left”") == 1
    assert any("is cut" in text.get_text() for text in long.figure.axes[0].texts)


def test_a_path_of_spaces_is_refused_as_on_windows_it_is_the_current_folder():
    with pytest.raises(InputError, match="' ' is not a path"):
        crec_lab.load_dataset(" ")


def test_advice_on_free_space_is_for_a_full_disk_alone(tmp_path):
    with pytest.raises(InputError, match=r"absent.png: [\w ]+\. Check the path\.$"):
        read_photograph(tmp_path / "absent.png")
