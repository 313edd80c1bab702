"""MAttNet (Yu et al., 2018): three modules score a region, and the expression weighs them."""

import torch
from torch import nn

from crec_lab.batching.batch import Batch
from crec_lab.config import Settings
from crec_lab.models.backbone import Backbone, Output, Shapes
from crec_lab.models.fast.language import Language, Reading
from crec_lab.models.fast.layers import dot
from crec_lab.models.fast.location import Location
from crec_lab.models.fast.relation import Relation
from crec_lab.models.fast.subject import Subject


class MAttNet(Backbone):
    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.language = Language(shapes.words, settings.width, settings.word_dropout)
        self.subject = Subject(shapes, settings.width)
        self.location: nn.Module = Location(settings.width)
        self.relation = Relation(shapes.high_channels, settings.width)

    def read(self, batch: Batch) -> Reading:
        return self.language(batch.tokens)

    def forward(self, batch: Batch) -> Output:
        """S(o, r) = Σ_m w_m · s_m, for every pair of the batch."""
        phrases, weights, word_attention = self.read(batch)
        q_subject, q_location, q_relation = phrases.unbind(dim=1)
        subject, attribute_logits = self.subject(batch.regions, q_subject, batch.pairs)
        location = self.location(batch.regions, q_location, batch.pairs)
        relation = self.relation(batch.regions, q_relation, batch.pairs)

        verdicts = (subject, location, relation)
        module_scores = torch.stack([verdict.score for verdict in verdicts], dim=1)
        score = dot(batch.pairs.by_expression(weights), module_scores)
        return Output(score, verdicts, weights, word_attention, attribute_logits)
