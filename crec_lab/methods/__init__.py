"""The methods, by name."""

from dataclasses import fields
from typing import Any

from crec_lab.errors import require_choice
from crec_lab.methods.dmm import DMM, NaiveDual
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

# A class gets the options of each of its bases; the later entry wins.
PAPER_OPTIONS: dict[type[Method], dict[str, Any]] = {
    MAS: {"strength": 1.0, "importance_samples": None},
    EWC: {"strength": 5.0},
    Replay: {"replay_size": 100},
    GDumb: {"capacity": 5000, "capacity_unit": "refs", "memory_epochs": None},
}


def option_names(method: type[Method]) -> list[str]:
    return [field.name for field in fields(method) if field.init]


def named_method(name: str, preset: str) -> tuple[type[Method], dict[str, Any]]:
    """The class behind a name, and the options that the name and the preset give it."""
    require_choice("method", name, METHODS)
    method, fixed = METHODS[name]
    options: dict[str, Any] = {}
    if preset == "paper":
        for base, values in PAPER_OPTIONS.items():
            options |= values if issubclass(method, base) else {}
    return method, options | fixed
