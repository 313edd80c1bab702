import json
import re
from collections import Counter

import numpy as np

from crec_lab import load_dataset
from crec_lab.lab.datasets.photos import open_photo
from crec_lab.lab.datasets.scenes import generate_scenes
from crec_lab.lab.datasets.scenes.icons import CATEGORIES, COLOURS, silhouette
from crec_lab.lab.datasets.tasks import COCO_SUPERCATEGORIES

EXTREMES = {
    "left|leftmost": lambda x, y, w, h: -(x + w / 2),
    "right|rightmost": lambda x, y, w, h: x + w / 2,
    "top|highest": lambda x, y, w, h: -(y + h / 2),
    "bottom|lowest": lambda x, y, w, h: y + h / 2,
    "biggest|largest": lambda x, y, w, h: w * h,
    "smallest": lambda x, y, w, h: -w * h,
}


def touches(box, side, anchor):
    (x, y, w, h), (left, top, width, height) = box, anchor
    same_row, same_column = y < top + height and top < y + h, x < left + width and left < x + w
    space, in_line = {
        "left of": (left - x - w, same_row),
        "right of": (x - left - width, same_row),
        "above": (top - y - h, same_column),
        "below": (y - top - height, same_column),
    }[side]
    return in_line and 0 <= space < 30


def read(text, things):
    """A reader that knows nothing of the generator: the kind of clue, and all that fits it."""
    subject, side, anchor = re.fullmatch(r"(.*?)(?: just (.*) the (.*))?", text).groups()
    fits = [thing for thing in things if re.search(rf"\b{thing['noun']}\b", subject)]
    assert len(fits) >= 2, "the noun alone must not be enough"
    if side:
        [box] = [thing["bbox"] for thing in things if thing["noun"] == anchor]
        return "relation", [thing for thing in fits if touches(thing["bbox"], side, box)]
    for words, measure in EXTREMES.items():
        if re.search(rf"\b({words})\b", subject):
            most = max(measure(*thing["bbox"]) for thing in fits)
            return "location", [thing for thing in fits if measure(*thing["bbox"]) == most]
    return "subject", [thing for thing in fits if thing["colour"] in subject.split()]


def test_each_expression_has_exactly_one_answer_and_each_module_has_work(scenes):
    dataset, raw = load_dataset(scenes), json.loads((scenes / "instances.json").read_text())
    nouns = {category["id"]: category["name"] for category in raw["categories"]}
    things = [thing | {"noun": nouns[thing["category_id"]]} for thing in raw["annotations"]]
    kinds = Counter()
    for example in dataset.examples:
        image = dataset.images[example.image].id
        kind, fits = read(example.text, [thing for thing in things if thing["image_id"] == image])
        assert [thing["bbox"] for thing in fits] == [dataset.objects.xywh[example.region].tolist()]
        kinds[kind] += 1
    assert len(kinds) == 3 and min(kinds.values()) > len(dataset.examples) / 8


def test_all_supercategories_appear_and_person_leads(scenes):
    dataset = load_dataset(scenes)
    counts = Counter(dataset.categories[e.category].supercategory for e in dataset.examples)
    assert counts.keys() == COCO_SUPERCATEGORIES
    assert counts.most_common(1)[0][0] == "person"


def test_boxes_hold_their_colour(scenes):
    dataset, raw = load_dataset(scenes), json.loads((scenes / "instances.json").read_text())
    pixels = np.asarray(open_photo(dataset, dataset.images[0]), dtype=float)
    for thing in (a for a in raw["annotations"] if a["image_id"] == dataset.images[0].id):
        x, y, w, h = thing["bbox"]
        crop = pixels[y : y + h, x : x + w].reshape(-1, 3)
        assert (np.linalg.norm(crop - COLOURS[thing["colour"]], axis=1) < 50).mean() > 0.1


def test_every_icon_is_its_own_glyph():
    assert len({silhouette(noun, 40).tobytes() for noun in CATEGORIES}) == len(CATEGORIES)


def test_the_seed_decides_the_scenes(tmp_path):
    def made(name, seed):
        generate_scenes(tmp_path / name, seed, {"train": 5})
        return load_dataset(tmp_path / name).fingerprint

    assert made("a", 0) == made("b", 0) != made("c", 1)
