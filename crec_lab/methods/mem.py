"""M-EM: N-EM that also asks how much an expression leans on the subject module."""

from dataclasses import dataclass

from torch import Tensor

from crec_lab.methods.nem import NEM


@dataclass(eq=False, kw_only=True)
class MEM(NEM):
    """Modular explicit memory: the score is w_sub · ℓ, and ties go to the larger w_sub."""

    def score(self, assessed: dict[str, Tensor]) -> Tensor:
        return assessed["subject_weight"] * assessed["loss"]

    def tie_break(self, assessed: dict[str, Tensor]) -> Tensor:
        return -assessed["subject_weight"]
