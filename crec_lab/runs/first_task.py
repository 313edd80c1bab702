"""Most methods have nothing to remember until the first task ends, so they train it alike."""

from pathlib import Path

from crec_lab._support.fingerprints import fingerprint
from crec_lab.methods import (
    AGEM,
    DMM,
    ER,
    EWC,
    MAS,
    MEM,
    NEM,
    WIM,
    DERPlusPlus,
    Finetune,
    LwF,
    NaiveDual,
)
from crec_lab.methods._options import options_of
from crec_lab.methods.method import Method
from crec_lab.runs.identity import is_patched

BEGIN_AS_FINETUNING = (
    Finetune,
    MAS,
    EWC,
    WIM,
    NEM,
    MEM,
    ER,
    DMM,
    NaiveDual,
    LwF,
    AGEM,
    DERPlusPlus,
)


def begins_as_finetuning(method: Method) -> bool:
    """Only the lab's own classes, untouched: a subclass or a filled buffer could differ."""
    if type(method) not in BEGIN_AS_FINETUNING or is_patched():
        return False
    fresh = type(method)(**options_of(method))
    return fingerprint(method, set()).digest == fingerprint(fresh, set()).digest


def trained_beside(file: Path) -> Path | None:
    """The file of that name in any run of the same folder of runs."""
    return min(file.parents[1].glob(f"*/{file.name}"), default=None)
