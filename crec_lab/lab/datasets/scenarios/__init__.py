"""Tasks on the scenes that all have every category, and differ in their words instead."""

from dataclasses import replace

from crec_lab.data.dataset import Dataset
from crec_lab.lab.datasets.scenarios.grammar import CLUES, LANGUAGES, clue_of, translate

SCENARIOS = {"languages": LANGUAGES, "clues": CLUES}


def is_scenario(dataset: Dataset, tasks: object) -> bool:
    """A user's own category may have a scenario's name."""
    names = {name for c in dataset.categories for name in (c.name, c.supercategory)}
    return isinstance(tasks, str) and tasks in SCENARIOS and tasks not in names


def task_names(dataset: Dataset, scenario: str) -> list[str]:
    """The task of each example. The scenes take turns in the languages."""
    # Parsing also refuses, for either scenario, data that is not the scenes.
    clues = [clue_of(e.text, dataset.categories[e.category].name) for e in dataset.examples]
    if scenario == "clues":
        return clues
    return [LANGUAGES[example.image % len(LANGUAGES)] for example in dataset.examples]


def as_worded_in(dataset: Dataset, tasks: object) -> Dataset:
    """The dataset with the expressions that those tasks use. The ids stay."""
    if tasks != "languages" or not is_scenario(dataset, tasks) or dataset.original:
        return dataset
    examples = [
        e._replace(text=translate(e.text, dataset.categories[e.category].name, language))
        for e, language in zip(dataset.examples, task_names(dataset, "languages"), strict=True)
    ]
    return replace(dataset, examples=examples, original=dataset)
