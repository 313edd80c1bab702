"""Gives a method the options that were tuned for its data. docs/results.md has the tuning."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from crec_lab.config import choose_recipe
from crec_lab.extras.agem import AGEM
from crec_lab.extras.der import DERPlusPlus
from crec_lab.extras.dmm_plus import DMMPlusPlus
from crec_lab.extras.er import ER
from crec_lab.extras.lexicon import Lexicon
from crec_lab.extras.lwf import LwF
from crec_lab.extras.si import SI
from crec_lab.lab.support.fingerprints import fingerprint
from crec_lab.methods.dmm import DMM
from crec_lab.methods.ewc import EWC
from crec_lab.methods.gdumb import GDumb
from crec_lab.methods.mas import MAS
from crec_lab.methods.method import Method
from crec_lab.methods.options import UNSET
from crec_lab.methods.replay import Replay
from crec_lab.methods.wim import WIM


def _strengths(by_class: dict[type[Method], float]) -> dict[type[Method], dict[str, Any]]:
    return {kind: {"strength": strength} for kind, strength in by_class.items()}


# What a recipe changes in the classes' own defaults. A class gets the options of each of its
# bases, and the later entry wins.
RECIPE_OPTIONS: dict[str, dict[type[Method], dict[str, Any]]] = {
    "scenes": {},
    "languages": _strengths({MAS: 1.0, WIM: 3.0, DMM: 1.0, EWC: 300.0, SI: 3.0, LwF: 0.01}),
    "clues": _strengths({MAS: 3.0, WIM: 10.0, DMM: 3.0, EWC: 1000.0, SI: 10.0, LwF: 0.01}),
    "real": {
        MAS: {"strength": 1.0, "by_share": True},
        WIM: {"strength": 1.0},
        DMM: {"strength": 3.0},
        EWC: {"strength": 100.0},
        SI: {"strength": 3.0},
        LwF: {"strength": 0.3},
        ER: {"replay_size": 10},
        AGEM: {"replay_size": 120},
        DERPlusPlus: {"replay_size": 120},
        DMMPlusPlus: {"replay_size": 120},
        Lexicon: {"lexicon_weight": 0.5},
    },
    "paper": {
        MAS: {"strength": 1.0, "importance_samples": None},
        EWC: {"strength": 5.0},
        Replay: {"replay_size": 100},
        GDumb: {"capacity": 5000, "capacity_unit": "refs", "memory_epochs": None},
    },
}
RECIPE_OPTIONS["owl-vit"] = RECIPE_OPTIONS["real"] | {
    MAS: {"strength": 10.0, "by_share": True},
    WIM: {"strength": 10.0},
    EWC: {"strength": 1000.0},
    ER: {"replay_size": 40},
    GDumb: {"memory_epochs": 15},
}


def options_recipe(preset: str, dataset: str, source: Mapping[str, Any]) -> str:
    """The key in RECIPE_OPTIONS. `source` holds arguments of `load_benchmark`."""
    recipe = choose_recipe(preset, dataset)
    if recipe == "scenes" and source.get("tasks") in ("languages", "clues"):
        return source["tasks"]
    return "owl-vit" if recipe == "real" and "owlvit" in str(source.get("features")) else recipe


def recipe_options(kind: type[Method], recipe: str) -> dict[str, Any]:
    """The recipe's options for the class, less those to which a user's class gives a default."""
    options: dict[str, Any] = {}
    for base, values in RECIPE_OPTIONS[recipe].items():
        options |= values if issubclass(kind, base) else {}
    setter = {name: base for base in reversed(kind.__mro__) for name in vars(base)}
    return {k: v for k, v in options.items() if setter[k].__module__.startswith("crec_lab.")}


def following_recipe(method: Method, recipe: str, overrides: Mapping[str, Any]) -> Method:
    """A copy with the overrides, and with the recipe's value for each option that nobody set."""
    method = copy(method)
    tuned, unset = recipe_options(type(method), recipe), vars(method).pop(UNSET, ())
    options = {name: value for name, value in tuned.items() if name in unset} | dict(overrides)
    changed = copy(method)
    if options:
        # __post_init__ may use the options, so it runs again. What was assigned since then stays.
        fresh = copy(method)
        fresh.__post_init__()
        vars(changed).update(options)
        changed.__post_init__()
        for name, value in vars(method).items():
            if name not in options and fingerprint(value) != fingerprint(vars(fresh)[name]):
                vars(changed)[name] = value
    return changed
