"""A class's own dataset: a COCO instances file, and a CSV of expressions."""

import random
from collections import defaultdict
from pathlib import Path

from crec_lab._support.errors import InputError
from crec_lab._support.files import PathLike
from crec_lab.data.annotations import Record, build_dataset
from crec_lab.data.dataset import OWN_DATA, Dataset
from crec_lab.data.expression_table import Row, read_expressions
from crec_lab.data.refer import read_json

# Images are dealt out in this order, so that even three fill every split.
DEAL = ("train", "val", "test", "train", "train", "train", "train")


def load_own(data: PathLike, expressions: PathLike) -> Dataset:
    """`data` is the JSON file, or a folder with instances.json."""
    path, table = (Path(given).expanduser().resolve() for given in (data, expressions))
    path = path / "instances.json" if path.is_dir() else path
    for file in (path, table):
        if not file.is_file():
            raise InputError(
                f"{file} does not exist. Give a COCO JSON file and a CSV of expressions."
            )
    instances, rows = read_json(path), read_expressions(table)
    try:
        _tidy_ids(instances)
        objects = {
            item["id"]: (item["category_id"], item["image_id"]) for item in instances["annotations"]
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a COCO instances file. Export it as COCO JSON.") from error
    if lost := [row for row in rows if row.annotation_id not in objects]:
        raise InputError(
            f"{len(lost)} lines of {table} name an annotation that {path.name} lacks (first: line "
            f'{lost[0].line}, id {lost[0].annotation_id}). Use the ids under "annotations".'
        )
    return build_dataset(OWN_DATA, instances, _refs(rows, objects, table), path.parent)


def _tidy_ids(instances: Record) -> None:
    """Some tools write the id 11 as 11.0 or "11"."""
    for part in ("images", "annotations", "categories"):
        for record in instances[part]:
            for key in record.keys() & {"id", "image_id", "category_id"}:
                if (text := str(record[key]).removesuffix(".0")).isdecimal():
                    record[key] = int(text)


def _refs(rows: list[Row], objects: dict[int, tuple[int, int]], table: Path) -> list[Record]:
    if any(row.split for row in rows) and (blank := [row for row in rows if not row.split]):
        raise InputError(
            f"Line {blank[0].line} of {table} has no split. Give every line one, or none."
        )
    dealt = _deal_images([objects[row.annotation_id] for row in rows])
    refs: dict[int, Record] = {}
    for number, row in enumerate(sorted(rows, key=lambda row: (row.annotation_id, row.expression))):
        id, (_, image) = row.annotation_id, objects[row.annotation_id]
        split = row.split or dealt[image]
        ref = refs.setdefault(
            id, {"ref_id": id, "ann_id": id, "image_id": image, "split": split, "sentences": []}
        )
        if ref["split"] != split:
            raise InputError(
                f"{table} puts annotation {id} in both {ref['split']} and {split} (line "
                f"{row.line}). Keep an object's expressions in one split."
            )
        ref["sentences"].append({"sent_id": number, "sent": row.expression})
    return list(refs.values())


def _deal_images(targets: list[tuple[int, int]]) -> dict[int, str]:
    """Whole images go to a split, category by category, so that no test image is trained on."""
    images_of = defaultdict(set)
    for category, image in targets:
        images_of[category].add(image)
    dealt: dict[int, str] = {}
    for category in sorted(images_of, key=lambda category: (len(images_of[category]), category)):
        images = sorted(images_of[category] - dealt.keys())
        random.Random(0).shuffle(images)
        dealt |= {image: DEAL[turn % len(DEAL)] for turn, image in enumerate(images)}
    return dealt
