"""Finds the settings and options that were tuned for a benchmark. They are in tuned.toml."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.config import PRESETS, Settings
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.datasets.tasks import PAPER_TASKS
from crec_lab.lab.support.user_code import is_ours

RECIPES = tomllib.loads(Path(__file__).with_name("tuned.toml").read_text("utf-8"))["recipe"]
SMALL_DATA = 5_000  # training examples
EVEN_EPOCHS = {"first_task_epochs": None, "joint_epochs": None, "min_steps": 0, "max_steps": None}
ONE_PASS = EVEN_EPOCHS | {"epochs": 1, "checkpoint": "last"}
ONLY_WITH = {
    "decay_steps": ("schedule", "exponential"),
    "adam_beta1": ("optimizer", "adam"),
    "adam_beta2": ("optimizer", "adam"),
    "blur": ("online", True),
    "windows": ("online", True),
}

Facts = dict[str, Any]  # what a recipe's `when` asks about


def facts_of(benchmark: Benchmark, preset: str) -> Facts:
    examples = sum(len(task.ids["train"]) for task in benchmark.tasks)
    names = tuple(task.name for task in benchmark.tasks)
    papers = tuple(PAPER_TASKS.get(len(names), "").split(", "))
    return {
        "preset": preset,
        "scenes": benchmark.dataset.name == "scenes",
        "scenario": benchmark.source["tasks"],
        "tasks": len(benchmark.tasks),
        "small": examples < SMALL_DATA,
        "features": benchmark.feature_kind or benchmark.source["features"],
        "dataset": benchmark.dataset.name,
        "examples": examples,
        "order": {papers: "paper", papers[::-1]: "reversed"}.get(names),
    }


def make_settings(facts: Facts, overrides: Mapping[str, Any]) -> Settings:
    require_choice("preset", facts["preset"], PRESETS)
    online = overrides.get("online", False)
    values: dict[str, Any] = {}
    for recipe in _recipes_for(facts | {"online": online}):
        values |= recipe.get("settings", {})
    if "epochs" in overrides:
        values |= EVEN_EPOCHS
    if online:
        values |= ONE_PASS
    settings = Settings(**values | dict(overrides))
    for name, value in overrides.items():
        if online and value != ONE_PASS.get(name, value):
            raise InputError(f"An online run makes one pass, so leave out {name}={value!r}.")
    for name, (other, needed) in ONLY_WITH.items():
        if getattr(settings, name) != getattr(Settings, name) and vars(settings)[other] != needed:
            raise InputError(f"{name} does nothing here. Add {other}={needed!r}, or leave it out.")
    return settings


def tuned_options(kind: type, facts: Facts) -> dict[str, Any]:
    """A value for each option of the class whose default is TUNED."""
    options: dict[str, Any] = {}
    for recipe in _recipes_for(facts):
        for base in filter(is_ours, reversed(kind.__mro__)):
            options |= recipe.get(base.__name__, {})
    return {name: None if value == "none" else value for name, value in options.items()}


def _recipes_for(facts: Facts) -> Iterator[dict[str, Any]]:
    for recipe in RECIPES:
        if all(facts.get(name) == value for name, value in recipe["when"].items()):
            yield recipe
