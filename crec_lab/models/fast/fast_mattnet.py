"""MAttNet that encodes each region and each expression once, however many pairs it is in."""

from collections.abc import Iterator

import torch
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.config import Settings
from crec_lab.models.backbone import ModuleScore, Output, Shapes, Signal
from crec_lab.models.fast import fast_modules as modules
from crec_lab.models.fast.gradients import vectorised_gradients
from crec_lab.models.fast.unmodified import has_hooks, is_plain
from crec_lab.models.language import BiLSTM, Reading
from crec_lab.models.mattnet import MAttNet


class FastMAttNet(MAttNet):
    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.as_built = repr(self)  # which lists every layer with its options

    def read(self, batch: Batch) -> Reading:
        return self.language(batch.tokens)

    def locate_and_relate(
        self, batch: Batch, q_location: Tensor, q_relation: Tensor
    ) -> list[ModuleScore]:
        location = modules.location(self.location, batch, q_location)
        return [location, modules.relation(self.relation, batch, q_relation)]

    def forward(self, batch: Batch) -> Output:
        phrases, *of_expression = self.read(batch)
        weights, word_attention = map(batch.pairs.by_expression, of_expression)
        q_subject, q_location, q_relation = phrases.unbind(dim=1)
        subject, attribute_logits = modules.subject(self.subject, batch, q_subject)
        scored = (subject, *self.locate_and_relate(batch, q_location, q_relation))
        score = (weights * torch.stack([module.score for module in scored], dim=1)).sum(dim=1)
        return Output(score, scored, weights, word_attention, attribute_logits)

    def example_gradients(self, batch: Batch, signal: Signal) -> Iterator[dict[str, Tensor]]:
        is_touched = any(has_hooks(layer) or "forward" in vars(layer) for layer in self.modules())
        if is_touched or repr(self) != self.as_built or not is_plain(self.language.lstm, BiLSTM):
            return super().example_gradients(batch, signal)  # not every layer can be vectorised
        return vectorised_gradients(self, batch, signal)
