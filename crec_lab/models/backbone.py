"""What a continual method may expect of a model, and the losses that all models share."""

from typing import ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crec_lab.batching.batch import Batch
from crec_lab.config import Settings

MODULES = ("subject", "location", "relation")


class Shapes(NamedTuple):
    """The sizes that the data decides."""

    words: int
    low_channels: int
    high_channels: int
    attribute_weights: list[float]


class Verdict(NamedTuple):
    """One module's opinion of each pair."""

    score: Tensor  # (pairs,)
    attention: Tensor  # (pairs, the cells or slots that it looked at)


class Output(NamedTuple):
    score: Tensor  # (pairs,): S(o, r)
    verdicts: tuple[Verdict, ...]  # in the order of MODULES
    module_weights: Tensor  # (expressions, 3)
    word_attention: Tensor  # (expressions, 3, words)
    attribute_logits: Tensor  # (regions, attributes)


class Backbone(nn.Module):
    reads_whole_images: ClassVar[bool] = False
    attribute_weights: Tensor

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__()
        self.margin = settings.margin
        self.task_progress = 0.0  # the share of the task's epochs that is done; set by the trainer
        self.register_buffer("attribute_weights", torch.tensor(shapes.attribute_weights))

    def forward(self, batch: Batch) -> Output:
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        """One value per example. Their mean is the training loss."""
        return self.loss_of(self(batch), batch)

    def loss_of(self, output: Output, batch: Batch) -> Tensor:
        return self.ranking_loss(output.score) + self.attribute_loss(output, batch)

    def ranking_loss(self, scores: Tensor) -> Tensor:
        """The right pair must beat both wrong pairs by the margin."""
        right, wrong_region, wrong_expression = scores.chunk(3)
        return self.hinge(right, wrong_region) + self.hinge(right, wrong_expression)

    def hinge(self, right: Tensor, wrong: Tensor) -> Tensor:
        return F.relu(self.margin + wrong - right)

    def attribute_loss(self, output: Output, batch: Batch) -> Tensor:
        """Scaled so that the mean over the batch is the mean over its labelled examples."""
        logits = output.attribute_logits.index_select(0, batch.pairs.region[: len(batch.ids)])
        errors = F.binary_cross_entropy_with_logits(logits, batch.attributes, reduction="none")
        labelled = batch.attributes.amax(dim=1)
        scale = len(labelled) / labelled.sum().clamp(min=1)
        return (errors * self.attribute_weights).mean(dim=1) * labelled * scale

    def word_embedding(self) -> nn.Embedding:
        return next(layer for layer in self.modules() if isinstance(layer, nn.Embedding))

    def parameter_groups(self) -> dict[str, list[str]]:
        """The parameters' names, under "subject", "location", "relation" and "shared"."""
        groups: dict[str, list[str]] = {group: [] for group in (*MODULES, "shared")}
        for name, _ in self.named_parameters():
            owner = name.partition(".")[0]
            groups[owner if owner in MODULES else "shared"].append(name)
        return groups
