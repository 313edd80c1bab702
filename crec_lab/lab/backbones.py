"""The backbones by name, and a new model as the settings describe it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.config import SETTING_NAMES, Settings
from crec_lab.errors import InputError, require_choice, require_integer
from crec_lab.extras.adapter import AdaptedMatch
from crec_lab.extras.aligned import Aligned
from crec_lab.extras.linear import Linear
from crec_lab.lab.recipes import facts_of, make_settings
from crec_lab.lab.support.machine import require_device
from crec_lab.lab.support.user_code import is_reference, reference_to, resolve
from crec_lab.lab.word_vectors import load_word_vectors
from crec_lab.models.backbone import Backbone, Shapes
from crec_lab.models.cm_att_erase.model import CMAttErase
from crec_lab.models.fast.fast_mattnet import FastMAttNet
from crec_lab.models.mattnet import MAttNet
from crec_lab.seeds import isolated, reseed

BACKBONES: dict[str, type[Backbone]] = {
    "mattnet": FastMAttNet,
    "mattnet-plain": MAttNet,
    "cm-att-erase": CMAttErase,
    "aligned": Aligned,
    "adapter": AdaptedMatch,
    "linear": Linear,
}


def new_model(
    benchmark: Benchmark, seed: int = 0, *, preset: str = "laptop", **settings: Any
) -> Backbone:
    """Makes the untrained model that `run` would start from.

    Args:
        benchmark: the data, which sets the sizes of the inputs.
        seed: fixes the initial weights, and nothing else.
        preset: "laptop" or "paper".
        **settings: such as `width=64` or `backbone=MyNet`.

    Returns:
        A `Backbone`, in training mode.
    """
    require_integer("A seed", seed, 0)
    for name in settings:
        require_choice("setting", name, SETTING_NAMES)
    named, backbone, _, _ = with_names(settings)
    chosen = settings_for(benchmark, preset, named)
    require_device(chosen.device)
    with isolated(0):
        return build_model(benchmark, chosen, seed, backbone).to(chosen.device)


def build_model(
    benchmark: Benchmark, settings: Settings, seed: int, backbone: type[Backbone]
) -> Backbone:
    reseed(seed, "initialise")
    shapes = Shapes.of(benchmark)._replace(tasks=settings.tasks_told(len(benchmark.tasks)))
    model = backbone(shapes, settings)
    if settings.word_vectors:
        load_word_vectors(model.word_embedding(), benchmark.vocabulary.index, settings.word_vectors)
    return model


def settings_for(benchmark: Benchmark, preset: str, overrides: Mapping[str, Any]) -> Settings:
    examples = sum(len(task.ids["train"]) for task in benchmark.tasks)
    settings = make_settings(facts_of(benchmark, preset), overrides)
    window = math.ceil(examples / settings.windows)
    if not settings.online or settings.batch_size <= 1.5 * window:  # batches are about that size
        return settings
    if "batch_size" in overrides:
        raise InputError(
            f"{examples:,} training examples are too few for {settings.windows} windows with "
            f"batches of {settings.batch_size}. Lower batch_size or windows."
        )
    return replace(settings, batch_size=window)


def with_names(settings: Mapping[str, Any]) -> tuple[dict[str, Any], Any, Any, dict[str, str]]:
    """The settings with a name for the backbone and the optimiser; those two; their files' text."""
    named, own = dict(settings), {}
    files: dict[str, str] = {}
    for setting, names in (("backbone", [*BACKBONES]), ("optimizer", ["adam", "sgd"])):
        given = settings.get(setting, names[0])
        code, texts = resolve(given) if is_reference(given) else (given, {})
        if callable(code):
            named[setting], own[setting] = reference_to(code), code
            files |= texts
        elif is_reference(given):
            raise InputError(f"The {setting} {given} is no class or function.")
        else:
            require_choice(setting, given, [*names, "FILE.py:NAME"])
    backbone = own.get("backbone") or BACKBONES[settings.get("backbone", "mattnet")]
    if not (isinstance(backbone, type) and issubclass(backbone, Backbone)):
        raise InputError("Give the backbone as a name, or as a subclass of crec_lab.Backbone.")
    for name, kind in BACKBONES.items():
        if kind is backbone:
            named["backbone"] = name
    return named, backbone, own.get("optimizer"), files
