"""M-EM: N-EM that also asks how much an expression relies on the subject module."""

from dataclasses import dataclass

from torch import Tensor

from crec_lab.errors import require_choice
from crec_lab.methods.nem import NEM


@dataclass(eq=False, kw_only=True)
class MEM(NEM):
    """Modular explicit memory: N-EM with the score w_sub · ℓ, the subject weight times the loss.

    `ties` decides among equal scores: "lot" at random, or "weight" for the larger w_sub.
    """

    ties: str = "lot"  # or "weight": the larger w_sub, which fills the buffer with near copies

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("ties", self.ties, ("lot", "weight"))

    def score(self, assessed: dict[str, Tensor]) -> Tensor:
        return assessed["subject_weight"] * assessed["loss"]

    def tie_break(self, assessed: dict[str, Tensor]) -> Tensor:
        return assessed["random_rank"] if self.ties == "lot" else -assessed["subject_weight"]
