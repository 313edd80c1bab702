"""The built-in dataset: icons on a canvas, written in the same layout as RefCOCO."""

import random
from pathlib import Path
from typing import Any

from crec_lab.lab.datasets.refer import save_refer
from crec_lab.lab.datasets.scenes.expressions import describe
from crec_lab.lab.datasets.scenes.icons import CATEGORIES
from crec_lab.lab.datasets.scenes.layout import HEIGHT, WIDTH, draw, lay_out
from crec_lab.lab.support.bars import Bar
from crec_lab.lab.support.digests import source_digest
from crec_lab.lab.support.files import make_once
from crec_lab.lab.support.places import cache_folder
from crec_lab.lab.support.records import prepared

SCENES_PER_SPLIT = {"train": 1500, "val": 250, "test": 350}


def built_in_scenes() -> Path:
    """The folder of the default scenes, which are generated on first use."""
    entry = Path("scenes", source_digest(sorted(Path(__file__).parent.glob("*.py")))[:12])
    if ready := prepared(entry / "scenes" / "instances.json"):
        return ready.parent
    folder = cache_folder() / entry
    is_done = (folder / "scenes" / "instances.json").exists
    make_once(folder, is_done, lambda: generate_scenes(folder / "scenes", 0, SCENES_PER_SPLIT))
    return folder / "scenes"


def generate_scenes(folder: Path, seed: int, scenes_per_split: dict[str, int]) -> None:
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rng = random.Random(seed)
    category_id = {noun: id for id, noun in enumerate(CATEGORIES, start=1)}
    images: list[dict[str, Any]] = []
    objects: list[dict[str, Any]] = []
    refs: list[dict[str, Any]] = []
    sentences = 0
    splits = [split for split, count in scenes_per_split.items() for _ in range(count)]
    for id, split in enumerate(Bar(splits, "Drawing scenes", leave=False, disable=None), start=1):
        things = lay_out(rng)
        file_name = f"scene_{id:05}.jpg"
        draw(things, rng).save(folder / "images" / file_name, quality=90)
        images.append({"id": id, "file_name": file_name, "width": WIDTH, "height": HEIGHT})
        for thing in things:
            shared = {"image_id": id, "category_id": category_id[thing.noun]}
            area = thing.box[2] * thing.box[3]
            objects.append(
                {"id": len(objects) + 1, "bbox": thing.box, "area": area, "iscrowd": 0}
                | {"colour": thing.colour, **shared}
            )
            if thing.is_target and (texts := describe(thing, things, rng)):
                said = [_sentence(sentences + n, text) for n, text in enumerate(texts)]
                sentences += len(said)
                refs.append(
                    {"ref_id": len(refs), "ann_id": len(objects), "split": split, **shared}
                    | {"sent_ids": [s["sent_id"] for s in said], "sentences": said}
                )

    categories = [
        {"id": id, "name": noun, "supercategory": CATEGORIES[noun].supercategory}
        for noun, id in category_id.items()
    ]
    info = {"description": "crec_lab scenes. Icons: Font Awesome Free 6, SIL OFL 1.1", "seed": seed}
    instances = {"info": info, "images": images, "annotations": objects, "categories": categories}
    save_refer(folder, instances, refs, "unc")


def _sentence(id: int, text: str) -> dict[str, Any]:
    return {"sent_id": id, "sent": text, "raw": text, "tokens": text.split()}
