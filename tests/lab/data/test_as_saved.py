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
from crec_lab.lab.data.photos import as_displayed, open_photo
from crec_lab.lab.photographs.photograph import read_photograph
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
        PIL.Image.new("RGB", (64, 96)).save(tmp_path / "Data" / image["file_name"], exif=exif)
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


def test_advice_on_free_space_is_for_a_full_disk_alone(tmp_path):
    with pytest.raises(InputError, match=r"directory\. Check the path\. Finished"):
        read_photograph(tmp_path / "absent.png")
