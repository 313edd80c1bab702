"""Photographs as phones save them."""

import numpy as np
import PIL.Image
import pytest

import crec_lab
from crec_lab.lab.datasets import photos
from tests.support import pets, write_pets

# How a camera stores the upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: a[::-1, ::-1],
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}
UPRIGHT = np.zeros((64, 96, 3), np.uint8)
UPRIGHT[:32, :48], UPRIGHT[:32, 48:], UPRIGHT[32:, :48] = 250, 160, 80


def shoot(folder, orientations, suffix="png", turned=True):
    instances = pets()
    for image, orientation in zip(instances["images"], orientations * 14, strict=False):
        image["file_name"] = f"{image['id']}.{suffix}"
        (exif := PIL.Image.Exif())[274] = orientation
        exif[270] = image["file_name"]  # its description, so that no two files are copies
        pixels = np.ascontiguousarray(STORED[orientation](UPRIGHT)) if turned else UPRIGHT
        PIL.Image.fromarray(pixels).save(folder / image["file_name"], exif=exif.tobytes())
    return write_pets(folder, instances)


def assert_upright(given):
    dataset = crec_lab.load_benchmark(**given).dataset
    for image in dataset.images:
        assert abs(np.asarray(photos.open_photo(dataset, image), int) - UPRIGHT).mean() < 3, image


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic"])
def test_every_orientation_is_read_as_displayed(tmp_path, suffix):
    assert_upright(shoot(tmp_path, list(STORED), suffix))


def test_a_tool_that_ignored_the_orientation_is_followed_for_all_its_images(tmp_path):
    assert_upright(shoot(tmp_path, [6, 3, 8], turned=False))


def test_features_of_unturned_photographs_are_not_reused(tmp_path, monkeypatch):
    given = shoot(tmp_path, [3]) | {"features": "pixels"}
    with monkeypatch.context() as patch:
        patch.setattr(photos, "_is_turned", lambda *_: False)
        upside_down = crec_lab.load_benchmark(**given).objects.features.low
    turned = crec_lab.load_benchmark(**given).objects.features.low
    upright = crec_lab.load_benchmark(**shoot(tmp_path, [1]), features="pixels")
    assert np.array_equal(turned, upright.objects.features.low)
    assert not np.array_equal(turned, upside_down)


def test_what_cannot_be_decoded_is_named_with_the_mend(tmp_path):
    given = shoot(tmp_path, [1])
    (tmp_path / "3.png").write_bytes(b"a camera's raw file")
    with pytest.raises(crec_lab.InputError, match="3.png .* convert it to JPEG"):
        crec_lab.load_benchmark(**given, features="pixels")
