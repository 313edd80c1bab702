"""Turns COCO instances and refs into a Dataset, once they are seen to agree."""

import contextlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pycocotools.coco import COCO

from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import SPLITS, Category, Dataset, Example, Image
from crec_lab.errors import InputError
from crec_lab.lab.datasets.box_formats import is_box, require_pixel_boxes
from crec_lab.lab.support.limits import CANDIDATES_PER_IMAGE, EXPRESSION_CHARACTERS

Record = dict[str, Any]
POOLED_SPLITS = {"train": "train", "val": "val", "test": "test", "testA": "test", "testB": "test"}


def build_dataset(
    name: str, instances: Record, refs: list[Record], folder: Path, origin: object
) -> Dataset:
    """`origin` is what messages call the files."""
    with as_coco(origin):
        coco = _index(instances)
        _require_agreement(origin, coco, refs)
        dataset = _assemble(name, coco, refs, folder)
        require_pixel_boxes(origin, dataset.objects, dataset.images)
        return dataset


@contextlib.contextmanager
def as_coco(origin: object) -> Iterator[None]:
    """Names the cause if the annotations that are read inside it do not have COCO's form."""
    advice = "Mend it, or export the labels again as COCO JSON."
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"In {origin}, the field {error} is missing or null. {advice}") from error
    except (TypeError, AttributeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{origin} is not a COCO instances file with its refs: a value has another type, "
            f"such as text in place of a number, or a null in a list. {advice}"
        ) from error


def _index(instances: Record) -> COCO:
    coco = COCO()
    coco.dataset = {part: instances[part] for part in ("images", "annotations", "categories")}  # type: ignore[assignment]
    with contextlib.redirect_stdout(io.StringIO()):
        coco.createIndex()
    return coco


def _require_agreement(name: object, coco: Any, refs: list[Record]) -> None:
    if not any(ref["sentences"] for ref in refs):
        raise InputError(f"{name} has no refs. Get a new copy of its refs file.")
    objects = coco.dataset["annotations"]
    faults = {
        "repeated image ids": _repeated(image["id"] for image in coco.dataset["images"]),
        "repeated object ids": _repeated(item["id"] for item in objects),
        "repeated category ids": _repeated(item["id"] for item in coco.dataset["categories"]),
        "repeated ref ids": _repeated(ref["ref_id"] for ref in refs),
        "repeated sentence ids": _repeated(s["sent_id"] for r in refs for s in r["sentences"]),
        "images with no size": [
            id
            for id, image in coco.imgs.items()
            if id in coco.imgToAnns  # Label Studio gives the others none
            and not all(1 <= float(image.get(side, 0)) < 1e6 for side in ("width", "height"))
        ],
        "objects whose image is missing": [
            item["id"] for item in objects if item["image_id"] not in coco.imgs
        ],
        "objects whose category is missing": [
            item["id"] for item in objects if item["category_id"] not in coco.cats
        ],
        "objects whose box is not [x, y, width, height]": [
            item["id"] for item in objects if not is_box(item["bbox"])
        ],
        f"images with over {CANDIDATES_PER_IMAGE} objects, the limit": [
            id for id, items in coco.imgToAnns.items() if len(items) > CANDIDATES_PER_IMAGE
        ],
        f"refs with an expression over {EXPRESSION_CHARACTERS} characters, the limit": [
            ref["ref_id"]
            for ref in refs
            if any(len(s["sent"]) > EXPRESSION_CHARACTERS for s in ref["sentences"])
        ],
        "refs whose object is missing": [
            ref["ref_id"] for ref in refs if ref["ann_id"] not in coco.anns
        ],
        "refs whose image is not their object's": [
            ref["ref_id"]
            for ref in refs
            if ref["image_id"] != coco.anns.get(ref["ann_id"], ref)["image_id"]
        ],
        f"refs whose split is not one of {', '.join(POOLED_SPLITS)}": [
            ref["ref_id"] for ref in refs if ref["split"] not in POOLED_SPLITS
        ],
    }
    found = [f"{fault}: {len(ids)} (first: {ids[0]})" for fault, ids in faults.items() if ids]
    if found:
        raise InputError(
            f"The annotations of {name} have faults: {'; '.join(found)}. "
            "Mend them, or take both files from the same download."
        )


def _repeated(ids: Iterable[int]) -> list[int]:
    return [id for id, count in Counter(ids).items() if count > 1]


def _assemble(name: str, coco: Any, refs: list[Record], folder: Path) -> Dataset:
    images = [
        Image(image["id"], str(image["file_name"]), int(image["width"]), int(image["height"]))
        for image in coco.loadImgs(sorted({ref["image_id"] for ref in refs}))
    ]
    categories = [
        Category(
            category["id"], category["name"].strip(), category.get("supercategory", "").strip()
        )
        for category in coco.loadCats(sorted(coco.getCatIds()))
    ]
    category_at = {category.id: position for position, category in enumerate(categories)}

    rows: list[tuple[int, int, list[float]]] = []
    region_at = {}
    for position, image in enumerate(images):
        for item in sorted(coco.imgToAnns[image.id], key=lambda a: (a["category_id"], a["id"])):
            region_at[item["id"]] = len(rows)
            rows.append((position, category_at[item["category_id"]], item["bbox"]))

    examples, as_written = [], {}
    for ref in refs:
        region, split = region_at[ref["ann_id"]], POOLED_SPLITS[ref["split"]]
        image_at, category, _ = rows[region]
        for sentence in ref["sentences"]:
            text, ids = sentence["sent"].strip(), (sentence["sent_id"], ref["ref_id"])
            examples.append(Example(*ids, split, text, image_at, region, category))
            raw = str(sentence.get("raw") or text).strip()  # with its capitals and punctuation
            if raw != text:
                as_written[examples[-1]] = raw[:EXPRESSION_CHARACTERS]
    examples.sort(key=lambda example: (example.region, example.sentence_id))
    parts = {ref["ref_id"]: ref["split"] for ref in refs if ref["split"] not in SPLITS}
    objects = Boxes.from_rows(rows)
    return Dataset(name, images, categories, objects, examples, folder, None, as_written, parts)
