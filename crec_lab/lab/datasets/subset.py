"""A few of a dataset's images, as a dataset of their own."""

import random
from itertools import zip_longest
from pathlib import Path
from typing import Any

from crec_lab.data.dataset import Dataset
from crec_lab.errors import InputError
from crec_lab.lab.datasets.refer import save_refer
from crec_lab.lab.datasets.tasks import split_into_tasks


def balanced_images(dataset: Dataset, count: int, seed: int) -> list[int]:
    """Each split of the five tasks gives an image in turn. A larger count extends a smaller."""
    rng, pools = random.Random(seed), []
    for task in split_into_tasks(dataset, 5):
        for ids in task.ids.values():
            images = sorted({dataset.examples[id].image for id in ids})
            pools.append(rng.sample(images, len(images)))
    if count < len(pools):
        raise InputError(f"Ask for at least {len(pools)} images: one for each split of each task.")
    in_turns = (image for turn in zip_longest(*pools) for image in turn if image is not None)
    return list(dict.fromkeys(in_turns))[:count]


def write_subset(dataset: Dataset, images: list[int], folder: Path, split_by: str) -> None:
    """In the `refer` layout, with every object and expression of those images."""
    chosen, boxes = set(images), dataset.objects
    objects = [
        {
            "id": region,
            "image_id": dataset.images[image].id,
            "category_id": dataset.categories[category].id,
            "bbox": boxes.xywh[region].tolist(),
        }
        for region, (image, category) in enumerate(zip(boxes.image, boxes.category, strict=True))
        if image in chosen
    ]
    refs: dict[int, dict[str, Any]] = {}
    for e in (example for example in dataset.examples if example.image in chosen):
        ids = {"ref_id": e.ref_id, "ann_id": e.region, "image_id": dataset.images[e.image].id}
        split, raw = dataset.test_parts.get(e.ref_id, e.split), dataset.as_written.get(e, e.text)
        ref = refs.setdefault(e.ref_id, {**ids, "split": split, "sentences": []})
        ref["sentences"].append({"sent_id": e.sentence_id, "sent": e.text, "raw": raw})
    instances = {
        "images": [dataset.images[image]._asdict() for image in images],
        "annotations": objects,
        "categories": [category._asdict() for category in dataset.categories],
    }
    save_refer(folder, instances, list(refs.values()), split_by)
