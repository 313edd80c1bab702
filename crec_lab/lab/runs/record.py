"""The parts of a run's record. docs/development.md describes the file."""

from typing import Any, Literal, TypedDict

Caveat = Literal["exploded", "stood_still", "one_task", "looked_ahead"]


class DataRecord(TypedDict):
    name: str
    source: dict[str, Any]  # the arguments of load_benchmark
    extractor: dict[str, Any]  # what made the features
    fingerprint: str  # of the annotations, tasks, candidates and extractor
    fingerprint_without_features: str
    fingerprint_without_order: str  # and without the features
    content: str  # a digest of every number that training read
    caveats: list[str]
    vocabulary: dict[str, Any]
    shapes: dict[str, Any]
    categories: list[list[Any]]


class CodeRecord(TypedDict):
    method: str  # its class, as module:Name
    lab_classes: list[str]  # the lab's own among that class and its bases
    changes_the_model: bool  # whether the model needs the method's class
    library: str  # a digest of the lab's training code
    has_own_code: bool  # whether anything of the user's took part
    stands_alone: bool  # whether the files and the lab's classes alone give each stage's answers
    own: str  # a digest of that
    sources: dict[str, str | None]  # the text of each of the user's classes, by module:Name
    files: dict[str, str]  # the text of each file, where a class was named by its file
    values: dict[str, str]  # as Python writes them: the options, and an instance's attributes
