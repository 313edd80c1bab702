"""Expressions that fit one thing in a scene, and clearly no other.

Nouns and colours need the subject module, sizes and positions the location module, and
relations the relation module.
"""

import random
from collections.abc import Iterator

from crec_lab.lab.datasets.scenes.layout import DOWN, LEFT, NEAR, RIGHT, UP, Thing, gap

CLEAR_DISTANCE = 15  # pixels between centres
CLEAR_RATIO = 1.2  # between sizes
FAR = 35  # pixels between boxes

POSITIONS = {
    LEFT: ("left {}", "leftmost {}", "{} on the left"),
    RIGHT: ("right {}", "rightmost {}", "{} on the right"),
    UP: ("top {}", "highest {}", "{} at the top"),
    DOWN: ("bottom {}", "lowest {}", "{} at the bottom"),
}
RELATIONS = {LEFT: "left of", RIGHT: "right of", UP: "above", DOWN: "below"}


def describe(target: Thing, things: list[Thing], rng: random.Random) -> list[str]:
    """Up to two expressions, of different kinds."""
    rivals = [thing for thing in things if thing.noun == target.noun and thing != target]
    nouns = [thing.noun for thing in things]
    anchors = [thing for thing in things if nouns.count(thing.noun) == 1]
    kinds = (
        _by_colour(target, rivals),
        _by_size(target, rivals),
        _by_position(target, rivals),
        _by_relation(target, rivals, anchors),
    )
    texts = [rng.choice(options) for kind in kinds if (options := list(kind))]
    return [rng.choice(["", "the "]) + text for text in rng.sample(texts, min(2, len(texts)))]


def _by_colour(target: Thing, rivals: list[Thing]) -> Iterator[str]:
    if all(rival.colour != target.colour for rival in rivals):
        yield f"{target.colour} {target.noun}"
        yield f"{target.noun} in {target.colour}"


def _by_size(target: Thing, rivals: list[Thing]) -> Iterator[str]:
    if all(target.size >= CLEAR_RATIO * rival.size for rival in rivals):
        yield from (f"biggest {target.noun}", f"largest {target.noun}")
    if all(rival.size >= CLEAR_RATIO * target.size for rival in rivals):
        yield f"smallest {target.noun}"


def _by_position(target: Thing, rivals: list[Thing]) -> Iterator[str]:
    for direction, templates in POSITIONS.items():
        if all(_lies(target, direction, rival) for rival in rivals):
            yield from (template.format(target.noun) for template in templates)


def _by_relation(target: Thing, rivals: list[Thing], anchors: list[Thing]) -> Iterator[str]:
    """Not plain "left of the car": the location module would answer that with the leftmost."""
    for anchor in anchors:
        nearest_rival = min(gap(rival.box, anchor.box) for rival in rivals)
        if gap(target.box, anchor.box) <= NEAR and nearest_rival >= FAR:
            for direction, relation in RELATIONS.items():
                across = direction[::-1]
                is_in_line = not (_lies(target, across, anchor) or _lies(anchor, across, target))
                if _lies(target, direction, anchor) and is_in_line:
                    yield f"{target.noun} just {relation} the {anchor.noun}"


def _lies(thing: Thing, direction: tuple[int, int], other: Thing) -> bool:
    dx, dy = thing.centre[0] - other.centre[0], thing.centre[1] - other.centre[1]
    return dx * direction[0] + dy * direction[1] >= CLEAR_DISTANCE
