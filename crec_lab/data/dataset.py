"""A dataset in memory. Its parts point to each other by position, not by COCO id."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from crec_lab.data.boxes import Boxes

SPLITS = ("train", "val", "test")
OWN_DATA = "custom"  # the name of a dataset whose expressions come from a CSV file


class Image(NamedTuple):
    id: int
    file_name: str
    width: int
    height: int


class Category(NamedTuple):
    id: int
    name: str
    supercategory: str


class Example(NamedTuple):
    """One expression and its target. Expressions with the same target form a ref."""

    sentence_id: int
    ref_id: int
    split: str
    text: str
    image: int  # in Dataset.images
    region: int  # in Dataset.objects
    category: int  # in Dataset.categories


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Images, their objects, and expressions for some of those. `load_dataset` reads one.

    Attributes:
        examples: each has a `text`, `split`, `ref_id` and `sentence_id`, and the positions of its
            `image`, `region` and `category`. An example's id is its position in this list.
        images: each has an `id`, a `file_name`, and a `width` and `height` in pixels.
        categories: each has a `name` and a `supercategory`.
        objects: all boxes. `xywh` is an array (regions, 4) in pixels, `category` an array
            (regions,), and `of_image(image)` gives the slice of one image's rows.
        folder: where the search for photographs starts.
    """

    name: str
    images: list[Image]
    categories: list[Category]
    objects: Boxes
    examples: list[Example]
    folder: Path
    original: "Dataset | None" = None  # if this one is a translation
    as_written: dict[Example, str] = field(default_factory=dict)  # where `text` was tidied
    test_parts: dict[int, str] = field(default_factory=dict)  # "testA" or "testB", by ref id

    def __repr__(self) -> str:
        refs = len({example.ref_id for example in self.examples})
        return (
            f"<{self.name}: {len(self.images):,} images, {len(self.objects):,} objects, "
            f"{refs:,} refs, {len(self.examples):,} expressions>"
        )

    def texts(self) -> list[str]:
        """Each example's expression, as it was written."""
        return [self.as_written.get(example, example.text) for example in self.examples]

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same content, wherever and in whichever order it was stored."""
        return self.content_digest()

    def content_digest(self) -> str:
        sizes = [(image.id, image.width, image.height) for image in self.images]
        content = (sizes, self.categories, self.objects.fingerprint, self.examples)
        return hashlib.sha256(repr(content).encode()).hexdigest()
