"""Dark Experience Replay, DER++ (Buzzega et al., 2020)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.buffer import sample
from crec_lab.errors import require_number
from crec_lab.extras.er import ER
from crec_lab.methods.method import Task
from crec_lab.models.modes import evaluating


@dataclass(eq=False, kw_only=True)
class DERPlusPlus(ER):
    """Replay that also keeps each stored example's scores near those that it first had.

    `score_weight` (α) weighs that squared error, and `replay_weight` (β) the replayed loss.
    """

    score_weight: float = 1.0  # α
    replay_weight: float = 1.0  # β

    fills_buffer = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("score_weight", self.score_weight)
        require_number("replay_weight", self.replay_weight)
        self.scores: dict[int, Tensor] = {}  # by id: one for each object of its image

    def mean_over_batch(self, losses: Tensor, batch: Batch) -> Tensor:
        if not batch.replayed.any():
            return losses.mean()
        ids = sample(self.buffer, self.replay_size)
        now, then = torch.cat(self.answers(ids)), torch.cat([self.scores[id] for id in ids])
        new, old = losses[~batch.replayed].mean(), losses[batch.replayed].mean()
        return new + self.score_weight * F.mse_loss(now, then) + self.replay_weight * old

    @torch.no_grad()
    def end_task(self, task: Task) -> None:
        super().end_task(task)
        fresh = dict(zip(self.buffer, self.answers(self.buffer), strict=True))
        self.scores = {id: self.scores.get(id, fresh[id]) for id in self.buffer}

    def answers(self, ids: list[int]) -> tuple[Tensor, ...]:
        """Returns, for each of the `ids`, the scores of all objects in its image."""
        everyone = self.load(ids, all_candidates=True)
        with evaluating(self.model):
            scores, mask = everyone.by_example(self.model(everyone).score)
        return scores[mask].split(mask.sum(dim=1).tolist())
