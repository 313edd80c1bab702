"""Chooses the things of one scene, places them and draws them."""

import random
from typing import NamedTuple

from PIL import Image

from crec_lab.lab.datasets.scenes.icons import CATEGORIES, COLOURS, silhouette

WIDTH, HEIGHT = 288, 216
SIZES = ((24, 28), (34, 38), (48, 54))  # the longer side: small, middling, big
CLEARANCE, NEAR = 2, 10  # pixels between boxes
PLACING_ATTEMPTS = 100
LEFT, RIGHT, UP, DOWN = (-1, 0), (1, 0), (0, -1), (0, 1)

Box = tuple[int, int, int, int]

# How often each is the target. Person leads, as in RefCOCO.
TARGET_SHARES = {
    "person": 32,
    "animal": 16,
    **dict.fromkeys(["kitchen", "food"], 8),
    **dict.fromkeys(["indoor", "appliance", "furniture", "electronic"], 4.5),
    **dict.fromkeys(["outdoor", "vehicle", "sports", "accessory"], 4.5),
}


class Thing(NamedTuple):
    noun: str
    colour: str
    box: Box
    is_target: bool

    @property
    def size(self) -> int:
        return max(self.box[2:])

    @property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self.box
        return x + width / 2, y + height / 2


def lay_out(rng: random.Random) -> list[Thing]:
    """Two or three targets of one kind, each with a companion on another side, and a pair."""
    count = rng.randint(2, 3)
    nouns: list[str] = []
    while len(nouns) < count + 2:
        noun = _draw_noun(rng)
        if noun not in nouns:
            nouns.append(noun)
    target, pair, *companions = nouns
    # Few colours in a scene, so that a colour alone seldom gives the answer away.
    palette = rng.sample(list(COLOURS), 3)

    def anywhere(noun: str) -> Thing:
        width, height = silhouette(noun, rng.randint(*rng.choice(SIZES))).size
        box = rng.randrange(WIDTH - width), rng.randrange(HEIGHT - height), width, height
        return Thing(noun, rng.choice(palette), box, is_target=noun == target)

    things: list[Thing] = []
    sides = rng.sample([LEFT, RIGHT, UP, DOWN], count)
    for noun, side in [*zip(companions, sides, strict=True), (pair, None), (pair, None)]:
        for _ in range(PLACING_ATTEMPTS):
            group = [anywhere(noun)]
            if side:
                group.append(anywhere(target))
                group[0] = _beside(group[0], group[1], side, rng)
            if all(_fits(thing.box, things) for thing in group):
                things += group
                break
        else:
            return lay_out(rng)  # too crowded
    return rng.sample(things, len(things))


def gap(first: Box, second: Box) -> int:
    """The pixels between two boxes, along the axis that parts them most."""
    (x, y, width, height), (left, top, w, h) = first, second
    return max(x - left - w, left - x - width, y - top - h, top - y - height)


def draw(things: list[Thing], rng: random.Random) -> Image.Image:
    canvas = Image.new("RGB", (WIDTH, HEIGHT), tuple(rng.randint(232, 252) for _ in "RGB"))
    for thing in things:
        canvas.paste(COLOURS[thing.colour], thing.box[:2], silhouette(thing.noun, thing.size))
    return canvas


def _draw_noun(rng: random.Random) -> str:
    [group] = rng.choices(list(TARGET_SHARES), list(TARGET_SHARES.values()))
    return rng.choice([noun for noun, icon in CATEGORIES.items() if icon.supercategory == group])


def _beside(thing: Thing, other: Thing, side: tuple[int, int], rng: random.Random) -> Thing:
    (x, y), (width, height), space = other.centre, thing.box[2:], rng.randint(CLEARANCE, NEAR - 1)
    x += side[0] * ((other.box[2] + width) / 2 + space)
    y += side[1] * ((other.box[3] + height) / 2 + space)
    return thing._replace(box=(round(x - width / 2), round(y - height / 2), width, height))


def _fits(box: Box, placed: list[Thing]) -> bool:
    x, y, width, height = box
    is_inside = 0 <= x < WIDTH - width and 0 <= y < HEIGHT - height
    return is_inside and all(gap(box, thing.box) >= CLEARANCE for thing in placed)
