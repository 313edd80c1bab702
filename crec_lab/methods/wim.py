"""W-IM: MAS's penalty, weighted by module."""

from dataclasses import dataclass

from torch import Tensor

from crec_lab.methods.mas import MAS
from crec_lab.regularizers import weigh_by_module


@dataclass(eq=False, kw_only=True)
class WIM(MAS):
    """Eq. 6, weighted implicit memory: each module is held by its share of the importance."""

    def weigh(self, importance: Tensor) -> Tensor:
        return weigh_by_module(self.model, importance)
