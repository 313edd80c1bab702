import json
import shutil
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest

from crec_lab import InputError, load_dataset
from crec_lab.lab.datasets.photos import open_photo
from crec_lab.lab.features import store
from crec_lab.lab.features.feature_options import FeatureOptions
from crec_lab.lab.features.labels import label_features
from crec_lab.lab.features.on_demand import OnDemand
from crec_lab.lab.features.pixels import PixelExtractor
from crec_lab.lab.features.store import stored_features
from tests.support import assert_identical, tiny_annotations, write_refer


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def tiny(tmp_path):
    return load_dataset(write_refer(tmp_path / "mes données" / "refcoco", *tiny_annotations()))


def extract(dataset, grid=2):
    return stored_features(dataset, dataset.objects, OnDemand(FeatureOptions("pixels", grid=grid)))


def test_labels_are_one_hot(tiny):
    features = label_features(tiny, tiny.objects)
    assert features.high[:, 0].tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]
    assert features.whole_image[:, 0].tolist() == [[1, 1], [1, 0]]  # animal, person


def test_pixel_cells_follow_their_box():
    photo = PIL.Image.new("RGB", (185, 330), "white")
    photo.paste("red", (120, 200, 140, 220))  # the first box's top right cell
    low, _ = PixelExtractor(2)(photo, np.array([[100, 200, 40, 40], [0, 0, 40, 40], [5, 5, 0, 0]]))
    assert low[0, :, :3].tolist() == [[0, 0, 0], [0, 1, 1], [0, 0, 0], [0, 0, 0]]
    assert not low[1:].any()


def test_the_store_holds_what_the_extractor_gave(scenes):
    dataset = load_dataset(scenes)
    features, rows = extract(dataset), dataset.objects.of_image(7)
    assert all(isinstance(array, np.memmap) and array.dtype == np.float16 for array in features)
    low, high = PixelExtractor(2)(
        open_photo(dataset, dataset.images[7]), dataset.objects.xywh[rows]
    )
    for stored, fresh in zip(features, (low, high, high.mean(axis=1)), strict=False):
        np.testing.assert_array_equal(stored[rows], fresh.astype(np.float16))


def test_an_interrupted_extraction_carries_on(scenes, tmp_path, monkeypatch):
    dataset, opened = load_dataset(scenes), []
    unbroken = [np.array(array) for array in extract(dataset)]
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path / "another"))

    def interrupt_once(dataset, image):
        opened.append(image)
        if len(opened) == 50:
            raise KeyboardInterrupt
        return open_photo(dataset, image)

    monkeypatch.setattr(store, "SECONDS_BETWEEN_SAVES", -1)
    monkeypatch.setattr(store, "open_photo", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        extract(dataset)
    assert_identical([np.array(array) for array in extract(dataset)], unbroken)
    assert len(opened) == len(dataset.images) + 1


def test_features_of_other_inputs_are_never_reused(tiny, tmp_path):
    for id in (1, 2):
        PIL.Image.new("RGB", (100, 50)).save(tiny.folder / f"{id}.png")
    instances, refs = tiny_annotations()
    instances["annotations"][0]["bbox"][0] += 1
    moved = load_dataset(write_refer(tiny.folder, instances, refs))
    stores = [extract(tiny), extract(tiny), extract(tiny, 3), extract(moved)]
    assert len({features.low.filename for features in stores}) == 3


def test_datasets_with_the_same_images_and_boxes_share_a_store(tiny):
    for id in (1, 2):
        PIL.Image.new("RGB", (100, 50)).save(tiny.folder.parent / f"{id}.png")
    instances, refs = tiny_annotations()
    refs[0]["sentences"][0]["sent"] = "tall one"
    plus = load_dataset(write_refer(tiny.folder.with_name("refcoco+"), instances, refs))
    assert extract(plus).low.filename == extract(tiny).low.filename


def test_a_store_with_other_numbers_in_it_is_refused(scenes):
    high = extract(dataset := load_dataset(scenes)).high
    with high.filename.open("r+b") as file:  # Windows cannot empty a file that is mapped
        file.seek(-100, 2)
        file.write(bytes(100))
    with pytest.raises(InputError, match="high.npy is damaged"):
        extract(dataset)


def test_a_small_disk_is_refused_before_any_work(scenes, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    monkeypatch.setattr(store, "open_photo", lambda *_: pytest.fail("began to extract"))
    with pytest.raises(InputError, match=r"need \d+kB.* 1.00kB free.*coarser grid"):
        extract(load_dataset(scenes))


def test_a_truncated_or_newer_store_is_named(scenes):
    dataset = load_dataset(scenes)
    low = extract(dataset).low.filename
    low.write_bytes(low.read_bytes()[:500])
    with pytest.raises(InputError, match="low.npy is damaged"):
        extract(dataset)
    manifest = low.with_name("manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        extract(dataset)


@pytest.mark.parametrize(
    "subfolder", ["train2014", "images/train2014", "images/mscoco/images/train2014"]
)
@pytest.mark.parametrize("name", ["COCO_train2014_000000000001.jpg", "000000000001.jpg"])
def test_images_are_found_by_id_in_the_usual_places(tiny, subfolder, name):
    (folder := tiny.folder.parent / subfolder).mkdir(parents=True)
    PIL.Image.new("RGB", (100, 50)).save(folder / name)
    assert open_photo(tiny, tiny.images[0]).size == (100, 50)
    with pytest.raises(InputError, match=f"2.png. Searched .*{subfolder}.* under .*mes données"):
        open_photo(tiny, tiny.images[1])


@pytest.mark.parametrize(
    ("mode", "format"), [("L", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("P", "GIF")]
)
def test_any_colour_mode_opens_as_rgb(tiny, mode, format):
    PIL.Image.new("RGB", (100, 50), (102, 102, 102)).convert(mode).save(
        tiny.folder / "1.png", format
    )
    assert open_photo(tiny, tiny.images[0]).getpixel((5, 5)) == pytest.approx((102,) * 3, abs=2)


def test_a_broken_or_resized_image_is_named(tiny):
    PIL.Image.effect_noise((100, 50), 50).save(file := tiny.folder / "1.png", "JPEG")
    file.write_bytes(file.read_bytes()[:900])
    with pytest.raises(InputError, match="Cannot read the image .*1.png"):
        open_photo(tiny, tiny.images[0])
    PIL.Image.new("RGB", (50, 100)).save(file)
    with pytest.raises(InputError, match="1.png is 50x100, but .* 100x50"):
        open_photo(tiny, tiny.images[0])
