"""Both memories at once. The penalty's `loss` and `end_task` reach replay's through super()."""

from dataclasses import dataclass

from crec_lab.methods.explicit import MEM, NEM
from crec_lab.methods.implicit import MAS, WIM


@dataclass(eq=False, kw_only=True)
class DMM(WIM, MEM):
    """Dual Modular Memorization (Shen et al., 2022): W-IM plus M-EM."""


@dataclass(eq=False, kw_only=True)
class NaiveDual(MAS, NEM):
    """N-IM plus N-EM: DMM without the modules."""
