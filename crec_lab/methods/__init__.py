"""The methods, by name."""

from dataclasses import fields
from typing import Any

from crec_lab._support.errors import require_choice
from crec_lab.methods.dmm import DMM, NaiveDual
from crec_lab.methods.dmm_plus import DMMPlusPlus
from crec_lab.methods.explicit import ER, MEM, NEM, Replay
from crec_lab.methods.gdumb import GDumb
from crec_lab.methods.implicit import EWC, MAS, WIM
from crec_lab.methods.method import Finetune, Joint, Method

# Each name is a class, and the options that the name fixes.
METHODS: dict[str, tuple[type[Method], dict[str, Any]]] = {
    "joint": (Joint, {}),
    "finetune": (Finetune, {}),
    "mas": (MAS, {}),
    "ewc": (EWC, {}),
    "gdumb": (GDumb, {}),
    "dmm": (DMM, {}),
    "dmm++": (DMMPlusPlus, {}),
    "er": (ER, {}),
    "n-im": (MAS, {}),
    "w-im": (WIM, {}),
    "n-em": (NEM, {}),
    "m-em": (MEM, {}),
    "n-im+n-em": (NaiveDual, {}),
    "w-im+m-em": (DMM, {}),
    "m-em-low": (MEM, {"selection": "low"}),
    "m-em-random": (MEM, {"selection": "random"}),
    "m-em-high": (MEM, {"selection": "high"}),
}
SYNONYMS = {"n-im": "mas", "w-im+m-em": "dmm", "m-em-low": "m-em"}

# What a recipe changes in the classes' own defaults. A class gets the options of each of its
# bases, and the later entry wins.
RECIPE_OPTIONS: dict[str, dict[type[Method], dict[str, Any]]] = {
    "scenes": {ER: {"replay_size": 120}},
    "real": {
        MAS: {"strength": 3.0},
        WIM: {"strength": 10.0},
        EWC: {"strength": 100.0},
        ER: {"replay_size": 120},
    },
    "paper": {
        MAS: {"strength": 1.0, "importance_samples": None},
        EWC: {"strength": 5.0},
        Replay: {"replay_size": 100},
        GDumb: {"capacity": 5000, "capacity_unit": "refs", "memory_epochs": None},
    },
}


def option_names(method: type[Method]) -> list[str]:
    return [field.name for field in fields(method) if field.init]


def named_method(name: str, recipe: str) -> tuple[type[Method], dict[str, Any]]:
    """The class behind a name, and the options that the name and the recipe give it."""
    require_choice("method", name, METHODS)
    method, fixed = METHODS[name]
    options: dict[str, Any] = {}
    for base, values in RECIPE_OPTIONS[recipe].items():
        options |= values if issubclass(method, base) else {}
    return method, options | fixed
