"""A benchmark: a dataset split into tasks, with everything that a model reads from it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Dataset
from crec_lab.data.geometry import Geometry
from crec_lab.data.vocabulary import Vocabulary


@dataclass(frozen=True)
class TaskSplit:
    name: str
    supercategories: tuple[str, ...]  # or categories; none if the task was given by its ids
    ids: dict[str, list[int]] = field(repr=False)  # the examples of "train", "val" and "test"


class Attributes(NamedTuple):
    words: list[str]
    weights: np.ndarray  # (attributes,), from 1 for the commonest to 10 for the rarest
    labels: np.ndarray  # (examples, attributes), all false outside the training split


class Features(NamedTuple):
    """Frozen appearance, in half precision. A region is a square grid of cells, row by row."""

    low: np.ndarray  # (regions, cells, channels): the paper's P, from ResNet's third stage
    high: np.ndarray  # (regions, cells, channels): the paper's F, from its fourth
    pooled: np.ndarray  # (regions, channels): the mean of F, for a region seen as a neighbour
    whole_image: np.ndarray  # (images, cells, channels): P of the whole image


class RegionTable(NamedTuple):
    boxes: Boxes
    geometry: Geometry
    features: Features


TextEncoder = Callable[[Sequence[str]], np.ndarray]  # gives (texts, channels)


def no_text_vectors(texts: Sequence[str]) -> np.ndarray:
    """Without a vision-language model, each of the `texts` has a vector of no numbers."""
    return np.zeros((len(texts), 0), dtype=np.float16)


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark:
    """A dataset split into tasks, with all that a model reads. `load_benchmark` makes one.

    Attributes:
        dataset: the images, objects and examples.
        tasks: in training order. Each has a `name`, and its examples' ids in `ids["train"]`,
            `ids["val"]` and `ids["test"]`.
        vocabulary: the words that a model knows.
        source: the arguments of `load_benchmark` that give this benchmark again.
        caveats: sentences that a reader needs to judge a result on it.
        encode_texts: a function from texts to an array (texts, channels). The array has no
            columns unless the features come from a vision-language model.
    """

    dataset: Dataset
    tasks: list[TaskSplit]
    vocabulary: Vocabulary
    attributes: Attributes
    objects: RegionTable  # the annotated boxes, which training uses
    candidates: RegionTable  # what evaluation chooses from: the same, or detections
    source: dict[str, Any]
    extractor: dict[str, Any]
    caveats: tuple[str, ...]
    encode_texts: TextEncoder = no_text_vectors
    feature_kind: str = ""  # as the extractor states it, such as "owl-vit"

    def __repr__(self) -> str:
        return (
            f"<Benchmark: {self.dataset.name}, {len(self.tasks)} tasks, "
            f"features {self.source['features']}, {self.source['boxes']} boxes>"
        )

    @cached_property
    def tokens(self) -> np.ndarray:
        return self.vocabulary.encode(example.text for example in self.dataset.examples)

    @cached_property
    def texts(self) -> list[str]:
        return self.dataset.texts()

    @cached_property
    def targets(self) -> np.ndarray:
        """Each example's region among the objects."""
        return np.array([example.region for example in self.dataset.examples])

    @cached_property
    def fingerprint(self) -> str:
        """Of the data, the tasks, the candidates and the features."""
        return self.fingerprint_with(self.extractor)

    def fingerprint_with(self, extractor: dict[str, Any] | None) -> str:
        """A digest with that `extractor`. With None, runs on any features can share it."""
        content = (
            self.dataset.fingerprint,
            [task.name if task.supercategories else (task.name, task.ids) for task in self.tasks],
            self.vocabulary,
            extractor,
            self.source["boxes"],
            self.candidates.boxes.fingerprint,
        )
        return hashlib.sha256(repr(content).encode()).hexdigest()
