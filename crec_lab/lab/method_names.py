"""The methods, by name."""

from typing import Any

from crec_lab.extras.agem import AGEM
from crec_lab.extras.closed_form import ClosedForm
from crec_lab.extras.der import DERPlusPlus
from crec_lab.extras.dmm_plus import DMMPlusPlus
from crec_lab.extras.er import ER
from crec_lab.extras.experts import Experts
from crec_lab.extras.first_task import FirstTask
from crec_lab.extras.frozen import Frozen
from crec_lab.extras.lexicon import Lexicon
from crec_lab.extras.lwf import LwF
from crec_lab.extras.si import SI
from crec_lab.methods.dmm import DMM, NaiveDual
from crec_lab.methods.ewc import EWC
from crec_lab.methods.finetune import Finetune
from crec_lab.methods.gdumb import GDumb
from crec_lab.methods.joint import Joint
from crec_lab.methods.mas import MAS
from crec_lab.methods.mem import MEM
from crec_lab.methods.method import Method
from crec_lab.methods.nem import NEM
from crec_lab.methods.wim import WIM

# Each name is a class, and the options that the name fixes.
METHODS: dict[str, tuple[type[Method], dict[str, Any]]] = {
    "joint": (Joint, {}),
    "first-task": (FirstTask, {}),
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
    "closed-form": (ClosedForm, {}),
    "frozen": (Frozen, {}),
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


def name_of_class(kind: type[Method]) -> str:
    return next((name for name, (known, _) in METHODS.items() if known is kind), kind.__name__)
