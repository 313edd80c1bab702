"""Builds a benchmark from files."""

from typing import Any

from crec_lab.benchmark import Benchmark, TaskSplit
from crec_lab.data.dataset import SPLITS, Dataset
from crec_lab.data.vocabulary import Vocabulary, tokens_to_keep
from crec_lab.errors import InputError, require_integer
from crec_lab.lab.datasets.attributes import find_attributes
from crec_lab.lab.datasets.caveats import MOST_UNKNOWN, ONE_TASK, data_caveats, unknown_share
from crec_lab.lab.datasets.photos import photograph_keys
from crec_lab.lab.datasets.scenarios import as_worded_in, is_scenario
from crec_lab.lab.datasets.sources import load_dataset
from crec_lab.lab.datasets.tasks import Grouping, in_order, split_into_tasks
from crec_lab.lab.features.feature_options import choose_options
from crec_lab.lab.features.regions import prepare_regions
from crec_lab.lab.support.places import PathLike, user_path

USUAL_WORD_COUNT = 6  # a rarer word is left out of the vocabulary, as in MAttNet


def load_benchmark(
    data: PathLike | None = None,
    *,
    dataset: str | None = None,
    split_by: str | None = None,
    expressions: PathLike | None = None,
    tasks: Grouping = None,
    order: str | int = "given",
    min_word_count: int | None = None,
    preset: str = "laptop",
    **feature_options: Any,
) -> Benchmark:
    """Reads a dataset, splits it into tasks, and gives each box its features.

    Args:
        data: RefCOCO's zip or folder, or a COCO export. None takes the built-in scenes.
        dataset: "refcoco", "refcoco+" or "refcocog", if `data` holds several.
        split_by: whose train, val and test splits to use, such as "unc".
        expressions: a CSV file with your own expressions for a COCO export.
        tasks: 5, 10, groups such as "person, animal+food", a dict from names to example ids, or
            for the scenes "languages" or "clues".
        order: of those tasks: "given", "reversed", or the seed of a random order.
        min_word_count: a rarer training word is unknown to the model. By default it is 6, or 1
            for small data.
        preset: "laptop" or "paper", which sets the default features.
        **feature_options: `features`, `weights`, `grid`, `image_size`, `boxes`, `detections`,
            `detector_weights` and `device`, as in docs/features.md.

    Returns:
        A `Benchmark`.
    """
    if min_word_count is not None:
        require_integer("min_word_count", min_word_count, 1)
    options = choose_options(preset, data is not None, feature_options)
    loaded = load_dataset(data, dataset=dataset, split_by=split_by, expressions=expressions)
    splits = split_into_tasks(loaded, tasks)
    ordered = in_order(splits, order)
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
        tasks=ordered,
        vocabulary=vocabulary,
        attributes=find_attributes(loaded),
        objects=regions.objects,
        candidates=regions.candidates,
        source={
            "data": _absolute(data),
            "dataset": loaded.name if data and not expressions else None,
            "expressions": _absolute(expressions),
            "split_by": split_by,
            "tasks": tasks if is_scenario(loaded, tasks) else _spelled_out(splits),
            "order": order,
            "min_word_count": count,
            **options.as_source(),
        },
        extractor=regions.extractor,
        caveats=(*regions.caveats, *data_caveats(worded, vocabulary), *one_task),
        encode_texts=regions.encode_texts,
        feature_kind=regions.kind,
    )


def _spelled_out(tasks: list[TaskSplit]) -> Grouping:
    if tasks[0].supercategories:
        return [list(task.supercategories) for task in tasks]
    return {task.name: sorted(sum(task.ids.values(), [])) for task in tasks}


def _absolute(path: PathLike | None) -> str | None:
    return None if path is None else str(user_path(path).resolve())


def _require_unseen_images(dataset: Dataset) -> None:
    photographs = photograph_keys(dataset)
    trained_on = {photographs[e.image]: e.image for e in dataset.examples if e.split == "train"}
    for example in (example for example in dataset.examples if example.split != "train"):
        if (twin := trained_on.get(photographs[example.image])) is not None:
            names = dict.fromkeys(dataset.images[at].file_name for at in (twin, example.image))
            raise InputError(
                f"The image {' and its copy '.join(names)} is in both train and {example.split}, "
                "so the accuracy would be too high. List each photograph once, and give all its "
                "expressions one split; or choose another --split-by."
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
