"""W-IM: MAS's penalty, weighted by module."""

from dataclasses import dataclass

from torch import Tensor

from crec_lab.errors import require_number
from crec_lab.methods.mas import MAS
from crec_lab.models.backbone import MODULES
from crec_lab.regularizers import weigh_by_module


@dataclass(eq=False, kw_only=True)
class WIM(MAS):
    """Weighted implicit memory: MAS, with each module's penalty scaled by its share W (Eq. 6).

    `strength` is λ. `hold_subject`, `hold_location` and `hold_relation` each replace one W.
    """

    hold_subject: float | None = None  # a weight of your own, in place of Eq. 5's W_subject
    hold_location: float | None = None
    hold_relation: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for module, weight in self._own_weights().items():
            require_number(f"hold_{module}", weight)

    def weigh(self, importance: Tensor) -> Tensor:
        return weigh_by_module(self.model, importance, self._own_weights())

    def _own_weights(self) -> dict[str, float]:
        weights = {module: getattr(self, f"hold_{module}") for module in MODULES}
        return {module: weight for module, weight in weights.items() if weight is not None}
