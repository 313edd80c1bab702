"""Joins the JSON files of one export, whose ids may each start from 0."""

from itertools import count
from typing import NamedTuple

from crec_lab.errors import InputError
from crec_lab.lab.datasets.annotations import Record
from crec_lab.lab.datasets.exports import Part


class Labelled(NamedTuple):
    """An annotated object."""

    exported_id: int | str  # in its own file
    record: Record  # with the ids of the whole
    image: str
    category: str
    part: Part


def merge(parts: list[Part]) -> tuple[Record, list[Labelled]]:
    """A single file keeps its ids. Of several, categories are matched by name."""
    whole: Record = {"images": [], "annotations": [], "categories": []}
    objects, fresh_id, is_single = [], count(), len(parts) == 1
    for number, part in enumerate(parts):
        images, annotations, categories = (part.instances[kind] for kind in whole)
        _require_one_kind_of_id(part)
        files = {image["id"]: image["file_name"] for image in images}
        names = {category["id"]: str(category.get("name")) for category in categories}
        category_id = _add_categories(whole["categories"], categories) if number else {}
        whole["categories"] += [] if number else categories
        # Text, so that no number in a file of detections is taken for one of these.
        image_id = {} if is_single else {id: f"{number}-{id}" for id in files}
        whole["images"] += [i | {"id": image_id.get(i["id"], i["id"])} for i in images]
        for item in annotations:
            image, category = item["image_id"], item["category_id"]
            record = item | {
                "id": item["id"] if is_single else next(fresh_id),
                "image_id": image if is_single else f"{number}-{image}",
                "category_id": category_id.get(category, category),
            }
            whole["annotations"].append(record)
            described = files.get(image, ""), names.get(category, "")
            objects.append(Labelled(item["id"], record, *described, part))
    return whole, objects


def _add_categories(known: list[Record], more: list[Record]) -> dict[int, int]:
    """The id that each of `more` has among `known`, which grows by those that it lacks."""
    ids = {}
    for category in more:
        same = [k for k in known if k.get("name") == category.get("name")]
        # Roboflow's parent category may have the name of one of its classes.
        same.sort(key=lambda k: k.get("supercategory") != category.get("supercategory"))
        if not same:
            taken = {k["id"] for k in known}
            same = [category | {"id": next(n for n in count(1) if n not in taken)}]
            known += same
        ids[category["id"]] = same[0]["id"]
    return ids


def _require_one_kind_of_id(part: Part) -> None:
    items = part.instances["annotations"]
    for key in ("id", "image_id", "category_id"):
        if len({type(item[key]) for item in items}) > 1:
            raise InputError(f"In {part.file}, {key} is now a number and now text. Use numbers.")
