"""A class's own dataset: a COCO export, and a CSV of expressions."""

import random
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from crec_lab.data.dataset import OWN_DATA, SPLITS, Dataset
from crec_lab.errors import InputError
from crec_lab.lab.datasets.annotations import Record, build_dataset
from crec_lab.lab.datasets.exports import read_export
from crec_lab.lab.datasets.expression_table import Row, read_expressions
from crec_lab.lab.datasets.merging import Labelled, merge
from crec_lab.lab.support.places import PathLike, user_path

# Images are dealt out in this order, so that even three fill every split.
DEAL = ("train", "val", "test", "train", "train", "train", "train")
TEMPLATE = "`crec-lab template` lists the export's objects."


def load_own(data: PathLike, expressions: PathLike) -> Dataset:
    path, table = user_path(data).resolve(), user_path(expressions).resolve()
    folder, parts = read_export(path)
    instances, objects = merge(parts)
    rows = read_expressions(table)
    refs = _refs(list(zip(rows, _targets(rows, objects, table), strict=True)), table)
    return build_dataset(OWN_DATA, instances, refs, folder, path)


def _targets(rows: list[Row], objects: list[Labelled], table: Path) -> list[Labelled]:
    """The object that each line is about. Its image or split tells apart those of one id."""
    by_id, images = defaultdict(list), {item.image for item in objects}
    for item in objects:
        by_id[item.exported_id].append(item)
    if lost := [row for row in rows if row.annotation_id not in by_id]:
        raise InputError(
            f"{len(lost)} lines of {table} name an annotation that the export lacks (first: line "
            f"{lost[0].line}, id {lost[0].annotation_id}). {TEMPLATE}"
        )
    targets = []
    for row in rows:
        found, where = by_id[row.annotation_id], f"Line {row.line} of {table}"
        named = [
            item for item in found if row.image and row.image in (item.image, _name(item.image))
        ]
        if row.image and not named and row.image in images:
            raise InputError(
                f"{where} names {row.image}, but annotation {row.annotation_id} is in "
                f"{found[0].image}. Ids change from one export to the next. {TEMPLATE}"
            )
        found = named or found
        found = [item for item in found if item.part.split == row.split] or found
        files = dict.fromkeys(str(item.part.file) for item in found)
        if len(files) > 1:
            raise InputError(
                f"{where} could mean the annotation of {' or of '.join(files)}. "
                f"Add a column image or split. {TEMPLATE}"
            )
        targets.append(found[0])
    return targets


def _name(image: str) -> str:
    return PureWindowsPath(image).name


def _refs(said: list[tuple[Row, Labelled]], table: Path) -> list[Record]:
    blank = [row for row, _ in said if not row.split]
    if 0 < len(blank) < len(said):
        raise InputError(
            f"Line {blank[0].line} of {table} has no split. Give every line one, or none."
        )
    records = [item.record for _, item in said]
    dealt = _deal_images([(record["category_id"], record["image_id"]) for record in records])
    if {item.part.split for _, item in said} == set(SPLITS):  # the export's own
        dealt = {item.record["image_id"]: item.part.split for _, item in said}
    refs: dict[int, Record] = {}
    in_order = sorted(said, key=lambda pair: (pair[1].record["id"], pair[0].expression))
    for number, (row, item) in enumerate(in_order):
        id, image = item.record["id"], item.record["image_id"]
        split = row.split or dealt[image]
        ref = refs.setdefault(
            id, {"ref_id": id, "ann_id": id, "image_id": image, "split": split, "sentences": []}
        )
        if ref["split"] != split:
            raise InputError(
                f"{table} puts annotation {row.annotation_id} in both {ref['split']} and {split} "
                f"(line {row.line}). Keep an object's expressions in one split."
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
