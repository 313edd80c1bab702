"""Both memories at once.

A replay rule changes the batch and its mean (replay.py), and a penalty adds a term to the loss
(mas.py). Neither touches the other's part, so any two combine, in either order.
"""

from dataclasses import dataclass

from crec_lab.methods.mas import MAS
from crec_lab.methods.mem import MEM
from crec_lab.methods.nem import NEM
from crec_lab.methods.wim import WIM


@dataclass(eq=False, kw_only=True)
class DMM(WIM, MEM):
    """Dual Modular Memorization (Shen et al., 2022): W-IM plus M-EM. `strength` is λ."""


@dataclass(eq=False, kw_only=True)
class NaiveDual(MAS, NEM):
    """N-IM plus N-EM: DMM without the modules."""
