"""MAttNet (Yu et al., 2018): three modules score a region, and the expression weighs them.

Here every pair goes through the whole network, as the equations have it. `fast/` computes the
same scores from the same weights with less work.
"""

import torch

from crec_lab.batching.batch import Batch
from crec_lab.config import Settings
from crec_lab.models.backbone import Backbone, Output, Shapes
from crec_lab.models.language import Language
from crec_lab.models.location import Location
from crec_lab.models.relation import Relation
from crec_lab.models.subject import Subject


class MAttNet(Backbone):
    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.language = Language(shapes.words, settings.width, settings.word_dropout)
        self.subject = Subject(shapes, settings.width)
        self.location = Location(settings.width)
        self.relation = Relation(shapes.high_channels, settings.width)

    def forward(self, batch: Batch) -> Output:
        """S(o, r) = Σ_m w_m · s_m, for every pair of a region o and an expression r."""
        regions, tokens = batch.per_pair()
        phrases, weights, word_attention = self.language(tokens)
        q_subject, q_location, q_relation = phrases.unbind(dim=1)

        subject, attribute_logits = self.subject(regions, q_subject)
        location = self.location(regions, q_location)
        relation = self.relation(regions, q_relation)

        scores = torch.stack([subject.score, location.score, relation.score], dim=1)
        score = (weights * scores).sum(dim=1)
        modules = (subject, location, relation)
        return Output(score, modules, weights, word_attention, attribute_logits)
