"""MAttNet that encodes each region and each expression once, however many pairs it is in."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from crec_lab.batching.batch import Batch
from crec_lab.config import Settings
from crec_lab.models.backbone import Backbone, Output, Shapes, Signal
from crec_lab.models.fast.by_hand import node
from crec_lab.models.fast.by_hand.guard import layout_of, ready_by_hand
from crec_lab.models.fast.gradients import gradients_by_hand, vectorised_gradients
from crec_lab.models.fast.language import Language
from crec_lab.models.fast.layers import dot
from crec_lab.models.fast.location import Location
from crec_lab.models.fast.relation import Relation
from crec_lab.models.fast.subject import Subject
from crec_lab.models.language import Reading


class FastMAttNet(Backbone):
    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.language = Language(shapes.words, settings.width, settings.word_dropout)
        self.subject = Subject(shapes, settings.width)
        self.location: nn.Module = Location(settings.width)
        self.relation = Relation(shapes.high_channels, settings.width)
        self.layout = layout_of(self)

    def read(self, batch: Batch) -> Reading:
        return self.language(batch.tokens)

    def forward(self, batch: Batch) -> Output:
        if ready := ready_by_hand(self, batch):
            return node.forward(self, batch, ready)
        return self.by_autograd(batch)

    def by_autograd(self, batch: Batch) -> Output:
        """S(o, r) = Σ_m w_m · s_m, for every pair of the batch."""
        phrases, weights, word_attention = self.read(batch)
        q_subject, q_location, q_relation = phrases.unbind(dim=1)
        subject, attribute_logits = self.subject(batch.regions, q_subject, batch.pairs)
        location = self.location(batch.regions, q_location, batch.pairs)
        relation = self.relation(batch.regions, q_relation, batch.pairs)

        modules, weights = (subject, location, relation), batch.pairs.by_expression(weights)
        return Output(
            score=dot(weights, torch.stack([module.score for module in modules], dim=1)),
            modules=modules,
            module_weights=weights,
            word_attention=batch.pairs.by_expression(word_attention),
            attribute_logits=batch.pairs.by_region(attribute_logits),
        )

    def example_gradients(self, batch: Batch, signal: Signal) -> Iterator[dict[str, Tensor]]:
        if self.extended:  # not every layer can be vectorised
            return super().example_gradients(batch, signal)
        ready = None if self._forward_hooks else ready_by_hand(self, batch)
        if ready and not (ready.normalises or ready.drops):
            return gradients_by_hand(self, batch, signal, ready)
        return vectorised_gradients(self, batch, signal)
