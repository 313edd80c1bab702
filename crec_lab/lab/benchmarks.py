"""Builds a benchmark from files."""

from typing import Any

from crec_lab.benchmark import Benchmark, TaskSplit
from crec_lab.data.dataset import SPLITS, Dataset
from crec_lab.data.vocabulary import Vocabulary, tokens_to_keep
from crec_lab.errors import InputError, require_integer
from crec_lab.lab.data.attributes import find_attributes
from crec_lab.lab.data.caveats import MOST_UNKNOWN, ONE_TASK, data_caveats, unknown_share
from crec_lab.lab.data.sources import load_dataset
from crec_lab.lab.data.streams import as_worded_in, is_stream
from crec_lab.lab.data.tasks import Grouping, split_into_tasks
from crec_lab.lab.features.options import choose_options
from crec_lab.lab.features.regions import prepare_regions
from crec_lab.lab.support.files import PathLike, user_path

USUAL_WORD_COUNT = 6  # a rarer word is left out of the vocabulary, as in MAttNet


def load_benchmark(
    data: PathLike | None = None,
    *,
    dataset: str | None = None,
    split_by: str | None = None,
    expressions: PathLike | None = None,
    tasks: Grouping = None,
    min_word_count: int | None = None,
    preset: str = "laptop",
    **feature_options: Any,
) -> Benchmark:
    """Without `data`, the built-in scenes.

    `feature_options` are features, weights, grid, image_size, boxes, detections,
    detector_weights and device; docs/features.md describes them.
    """
    if min_word_count is not None:
        require_integer("min_word_count", min_word_count, 1)
    options = choose_options(preset, data is not None, feature_options)
    loaded = load_dataset(data, dataset=dataset, split_by=split_by, expressions=expressions)
    splits = split_into_tasks(loaded, tasks)
    _require_examples(loaded, splits)
    _require_unseen_images(loaded)
    worded = as_worded_in(loaded, tasks)
    regions = prepare_regions(worded, options)
    max_tokens, count = tokens_to_keep(worded), min_word_count or USUAL_WORD_COUNT
    vocabulary = Vocabulary.of(worded, count, max_tokens)
    if not min_word_count and unknown_share(worded, vocabulary) > MOST_UNKNOWN:  # small data
        vocabulary = Vocabulary.of(worded, count := 1, max_tokens)
    one_task = [ONE_TASK] if tasks is None and len(splits) == 1 else []
    return Benchmark(
        dataset=worded,
        tasks=splits,
        vocabulary=vocabulary,
        attributes=find_attributes(loaded),
        objects=regions.objects,
        candidates=regions.candidates,
        source={
            "data": _absolute(data),
            "dataset": loaded.name if data and not expressions else None,
            "expressions": _absolute(expressions),
            "split_by": split_by,
            "tasks": tasks if is_stream(loaded, tasks) else _spelled_out(splits),
            "min_word_count": count,
            **options.as_source(),
        },
        extractor=regions.extractor,
        caveats=(*regions.caveats, *data_caveats(worded, vocabulary), *one_task),
        encode_texts=regions.encode_texts,
    )


def _spelled_out(tasks: list[TaskSplit]) -> Grouping:
    if tasks[0].supercategories:
        return [list(task.supercategories) for task in tasks]
    return {task.name: sorted(sum(task.ids.values(), [])) for task in tasks}


def _absolute(path: PathLike | None) -> str | None:
    return None if path is None else str(user_path(path).resolve())


def _require_unseen_images(dataset: Dataset) -> None:
    trained_on = {example.image for example in dataset.examples if example.split == "train"}
    for example in dataset.examples:
        if example.split != "train" and example.image in trained_on:
            raise InputError(
                f"The image {dataset.images[example.image].file_name} is in both train and "
                f"{example.split}, so the accuracy would be too high. Give all of an image's "
                "expressions one split, or delete the column split, or choose another --split-by."
            )


def _require_examples(dataset: Dataset, tasks: list[TaskSplit]) -> None:
    for split in SPLITS:
        if not any(example.split == split for example in dataset.examples):
            raise InputError(
                f"{dataset.name} has no {split} split, and training needs train, val and test. "
                "Choose another dataset or --split-by."
            )
        for number, task in enumerate(tasks, start=1):
            if not task.ids[split]:
                raise InputError(
                    f"Task {number} ({task.name}) has no {split} examples in {dataset.name}. "
                    "Give it some, merge it with another task, or leave it out."
                )
