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
    """The modular attention network, made from `shapes` and `settings` as any `Backbone` is.

    Its `subject`, `location` and `relation` are each called as `module(regions, phrase)`, with
    `width` numbers for each pair. Each returns an entry of `Output.modules`, and `subject` also
    returns the attribute logits.
    """

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.language = Language(shapes.words, settings.width, settings.word_dropout)
        self.subject = Subject(shapes, settings.width)
        self.location = Location(settings.width)
        self.relation = Relation(shapes.high_channels, settings.width)

    def forward(self, batch: Batch) -> Output:
        """Scores each region o and expression r of the `batch`: S(o, r) = Σ_m w_m · s_m."""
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
