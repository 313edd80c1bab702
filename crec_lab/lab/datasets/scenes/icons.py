"""The things that scenes are made of: glyphs of Font Awesome Free (SIL OFL 1.1)."""

import io
from functools import cache
from importlib import resources
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont


class Icon(NamedTuple):
    supercategory: str
    code_point: int
    shape: tuple[int, int]  # stated, so that boxes do not vary with the font renderer


CATEGORIES = {
    "person": Icon("person", 0xF183, (101, 160)),
    "bicycle": Icon("vehicle", 0xF206, (200, 140)),
    "car": Icon("vehicle", 0xF5E4, (200, 140)),
    "bus": Icon("vehicle", 0xF207, (160, 161)),
    "airplane": Icon("vehicle", 0xF072, (180, 160)),
    "boat": Icon("vehicle", 0xE445, (178, 160)),
    "traffic light": Icon("outdoor", 0xF637, (101, 161)),
    "tree": Icon("outdoor", 0xF1BB, (140, 160)),
    "signpost": Icon("outdoor", 0xF277, (156, 160)),
    "cat": Icon("animal", 0xF6BE, (160, 160)),
    "dog": Icon("animal", 0xF6D3, (181, 160)),
    "horse": Icon("animal", 0xF6F0, (181, 160)),
    "cow": Icon("animal", 0xF6C8, (200, 120)),
    "bird": Icon("animal", 0xF520, (199, 160)),
    "umbrella": Icon("accessory", 0xF0E9, (179, 160)),
    "suitcase": Icon("accessory", 0xF0F2, (160, 150)),
    "glasses": Icon("accessory", 0xF530, (181, 140)),
    "ball": Icon("sports", 0xF1E3, (160, 160)),
    "racket": Icon("sports", 0xF45D, (160, 160)),
    "dumbbell": Icon("sports", 0xF44B, (200, 140)),
    "bottle": Icon("kitchen", 0xF72F, (160, 160)),
    "cup": Icon("kitchen", 0xF0F4, (200, 141)),
    "spoon": Icon("kitchen", 0xF2E5, (160, 160)),
    "apple": Icon("food", 0xF5D1, (141, 161)),
    "carrot": Icon("food", 0xF787, (161, 161)),
    "pizza": Icon("food", 0xF818, (160, 160)),
    "chair": Icon("furniture", 0xF6C0, (141, 160)),
    "couch": Icon("furniture", 0xF4B8, (200, 140)),
    "bed": Icon("furniture", 0xF236, (200, 140)),
    "tv": Icon("electronic", 0xF26C, (200, 160)),
    "laptop": Icon("electronic", 0xF109, (200, 140)),
    "phone": Icon("electronic", 0xF3CD, (110, 160)),
    "sink": Icon("appliance", 0xE06D, (160, 160)),
    "blender": Icon("appliance", 0xF517, (157, 161)),
    "fan": Icon("appliance", 0xF863, (160, 160)),
    "book": Icon("indoor", 0xF02D, (140, 161)),
    "clock": Icon("indoor", 0xF017, (160, 160)),
    "scissors": Icon("indoor", 0xF0C4, (158, 160)),
}

COLOURS = {
    "red": (214, 39, 40),
    "orange": (245, 135, 20),
    "green": (40, 150, 60),
    "blue": (35, 100, 220),
    "purple": (150, 70, 190),
    "black": (35, 35, 35),
}


@cache
def silhouette(noun: str, size: int) -> Image.Image:
    """The icon as a mask whose longer side is `size` pixels."""
    width, height = CATEGORIES[noun].shape
    scale = size / max(width, height)
    shape = round(width * scale), round(height * scale)
    return _large_glyph(noun).resize(shape, Image.Resampling.LANCZOS)


@cache
def _large_glyph(noun: str) -> Image.Image:
    file = resources.files("fontawesomefree") / "static/fontawesomefree/webfonts/fa-solid-900.ttf"
    font = ImageFont.truetype(io.BytesIO(file.read_bytes()), 160)
    mask = Image.new("L", (256, 256))
    ImageDraw.Draw(mask).text((128, 128), chr(CATEGORIES[noun].code_point), 255, font, "mm")
    return mask.crop(mask.getbbox())
