"""CM-Att-Erase (Liu et al., 2019): MAttNet with more attention, trained on erased inputs."""

import torch
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.config import Settings
from crec_lab.models.backbone import ModuleScore, Shapes
from crec_lab.models.cm_att_erase.attending_modules import (
    AttendingLocation,
    AttendingRelation,
    SeeingLanguage,
)
from crec_lab.models.cm_att_erase.erasing import with_erased_pairs
from crec_lab.models.cm_att_erase.image_token import ImageToken
from crec_lab.models.fast.fast_mattnet import FastMAttNet
from crec_lab.models.language import Reading

ERASING_STARTS = 1 / 3  # of each task: until then the attention is not worth following


class CMAttErase(FastMAttNet):
    reads_whole_images = True

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.image_token = ImageToken(shapes.low_channels, settings.width)
        self.location = AttendingLocation(settings.width)  # type: ignore[assignment]
        self.relation = AttendingRelation(shapes.high_channels, settings.width)
        self.language = SeeingLanguage(shapes.words, settings.width, settings.word_dropout)
        self.as_built = repr(self)

    def read(self, batch: Batch) -> Reading:
        image_tokens = self.image_token(batch.images).index_select(0, batch.image_of_expression)
        return self.language(batch.tokens, image_tokens)

    def locate_and_relate(
        self, batch: Batch, q_location: Tensor, q_relation: Tensor
    ) -> list[ModuleScore]:
        location = self.location(batch.regions, q_location, batch.pairs)
        return [location, self.relation(batch.regions, q_relation, batch.pairs)]

    def loss(self, batch: Batch) -> Tensor:
        """With its most attended clue erased, the model must still rank the right pair first."""
        if not self.training or self.task_progress < ERASING_STARTS:
            return super().loss(batch)
        with torch.no_grad():
            positives = batch.positives()
            batch = with_erased_pairs(batch, positives, self(positives))
        output = self(batch)
        plain, erased = output.score.tensor_split([3 * len(batch.ids)])
        word_right, word_wrong, region_right, region_wrong = erased.chunk(4)
        erasing_loss = self.hinge(word_right, word_wrong) + self.hinge(region_right, region_wrong)
        return self.ranking_loss(plain) + erasing_loss + self.attribute_loss(output, batch)
