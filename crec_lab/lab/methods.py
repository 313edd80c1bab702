"""The methods, by name, and the options that each recipe gives them."""

from typing import Any

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError, require_choice
from crec_lab.extras.agem import AGEM
from crec_lab.extras.der import DERPlusPlus
from crec_lab.extras.dmm_plus import DMMPlusPlus
from crec_lab.extras.er import ER
from crec_lab.extras.experts import Experts
from crec_lab.extras.lexicon import Lexicon, bytes_to_solve
from crec_lab.extras.lwf import LwF
from crec_lab.extras.si import SI
from crec_lab.lab.support.machine import memory_limit
from crec_lab.methods.dmm import DMM, NaiveDual
from crec_lab.methods.ewc import EWC
from crec_lab.methods.finetune import Finetune
from crec_lab.methods.gdumb import GDumb
from crec_lab.methods.joint import Joint
from crec_lab.methods.mas import MAS
from crec_lab.methods.mem import MEM
from crec_lab.methods.method import Method
from crec_lab.methods.nem import NEM
from crec_lab.methods.replay import Replay
from crec_lab.methods.wim import WIM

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
    "lwf": (LwF, {}),
    "si": (SI, {}),
    "agem": (AGEM, {}),
    "der++": (DERPlusPlus, {}),
    "lexicon": (Lexicon, {}),
    "experts": (Experts, {}),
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
BYTES_PER_EXAMPLE = 2_000

# What a recipe changes in the classes' own defaults. A class gets the options of each of its
# bases, and the later entry wins.
RECIPE_OPTIONS: dict[str, dict[type[Method], dict[str, Any]]] = {
    "scenes": {},
    "real": {
        MAS: {"strength": 3.0, "by_share": True},
        WIM: {"strength": 10.0},
        EWC: {"strength": 3000.0},
        SI: {"strength": 30.0},
        LwF: {"strength": 0.1},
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


def recipe_options(method: type[Method], recipe: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for base, values in RECIPE_OPTIONS[recipe].items():
        options |= values if issubclass(method, base) else {}
    return options


def named_method(name: str, recipe: str) -> tuple[type[Method], dict[str, Any]]:
    """The class behind a name, and the options that the name and the recipe give it."""
    require_choice("method", name, [*METHODS, "FILE.py:CLASS"])
    method, fixed = METHODS[name]
    return method, recipe_options(method, recipe) | fixed


def name_of_class(kind: type[Method]) -> str:
    return next((name for name, (known, _) in METHODS.items() if known is kind), kind.__name__)


def bytes_needed(method: Method, benchmark: Benchmark) -> int:
    """Roughly what a run takes beyond Python and torch."""
    solving = bytes_to_solve(len(benchmark.vocabulary)) if isinstance(method, Lexicon) else 0
    return BYTES_PER_EXAMPLE * len(benchmark.dataset.examples) + solving


def require_memory(method: Method, benchmark: Benchmark) -> None:
    words = len(benchmark.vocabulary)
    if isinstance(method, Lexicon) and bytes_to_solve(words) > memory_limit():
        raise InputError(
            f"With a vocabulary of {words:,} words, lexicon needs {bytes_to_solve(words) / 1e9:.1f}"
            f" GB, and there are {memory_limit() / 1e9:.1f} GB. Raise --min-word-count."
        )
