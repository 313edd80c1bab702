"""The things that scenes are made of: glyphs of Font Awesome Free (SIL OFL 1.1)."""

import io
from functools import cache
from importlib import resources
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont


class Icon(NamedTuple):
    supercategory: str
    code_point: int


CATEGORIES = {
    "person": Icon("person", 0xF183),
    "bicycle": Icon("vehicle", 0xF206),
    "car": Icon("vehicle", 0xF5E4),
    "bus": Icon("vehicle", 0xF207),
    "airplane": Icon("vehicle", 0xF072),
    "boat": Icon("vehicle", 0xE445),
    "traffic light": Icon("outdoor", 0xF637),
    "tree": Icon("outdoor", 0xF1BB),
    "signpost": Icon("outdoor", 0xF277),
    "cat": Icon("animal", 0xF6BE),
    "dog": Icon("animal", 0xF6D3),
    "horse": Icon("animal", 0xF6F0),
    "cow": Icon("animal", 0xF6C8),
    "bird": Icon("animal", 0xF520),
    "umbrella": Icon("accessory", 0xF0E9),
    "suitcase": Icon("accessory", 0xF0F2),
    "glasses": Icon("accessory", 0xF530),
    "ball": Icon("sports", 0xF1E3),
    "racket": Icon("sports", 0xF45D),
    "dumbbell": Icon("sports", 0xF44B),
    "bottle": Icon("kitchen", 0xF72F),
    "cup": Icon("kitchen", 0xF0F4),
    "spoon": Icon("kitchen", 0xF2E5),
    "apple": Icon("food", 0xF5D1),
    "carrot": Icon("food", 0xF787),
    "pizza": Icon("food", 0xF818),
    "chair": Icon("furniture", 0xF6C0),
    "couch": Icon("furniture", 0xF4B8),
    "bed": Icon("furniture", 0xF236),
    "tv": Icon("electronic", 0xF26C),
    "laptop": Icon("electronic", 0xF109),
    "phone": Icon("electronic", 0xF3CD),
    "sink": Icon("appliance", 0xE06D),
    "blender": Icon("appliance", 0xF517),
    "fan": Icon("appliance", 0xF863),
    "book": Icon("indoor", 0xF02D),
    "clock": Icon("indoor", 0xF017),
    "scissors": Icon("indoor", 0xF0C4),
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
    glyph = _large_glyph(noun)
    scale = size / max(glyph.size)
    shape = round(glyph.width * scale), round(glyph.height * scale)
    return glyph.resize(shape, Image.Resampling.LANCZOS)


@cache
def _large_glyph(noun: str) -> Image.Image:
    file = resources.files("fontawesomefree") / "static/fontawesomefree/webfonts/fa-solid-900.ttf"
    font = ImageFont.truetype(io.BytesIO(file.read_bytes()), 160)
    mask = Image.new("L", (256, 256))
    ImageDraw.Draw(mask).text((128, 128), chr(CATEGORIES[noun].code_point), 255, font, "mm")
    return mask.crop(mask.getbbox())
