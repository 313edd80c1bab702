"""Most methods have nothing to remember until the first task ends, so they train it alike."""

from crec_lab.lab.methods import METHODS
from crec_lab.lab.runs.identity import is_patched
from crec_lab.lab.support.fingerprints import fingerprint
from crec_lab.methods.method import Method
from crec_lab.methods.options import UNSET, options_of

_NAMES = "finetune mas ewc w-im n-em m-em er dmm n-im+n-em lwf agem der++ experts"
BEGIN_AS_FINETUNING = [METHODS[name][0] for name in _NAMES.split()]


def begins_as_finetuning(method: Method) -> bool:
    """Only the lab's own classes, untouched: a subclass or a filled buffer could differ."""
    if type(method) not in BEGIN_AS_FINETUNING or is_patched():
        return False
    fresh = type(method)(**options_of(method))
    del vars(fresh)[UNSET]
    return fingerprint(method, set()).digest == fingerprint(fresh, set()).digest
