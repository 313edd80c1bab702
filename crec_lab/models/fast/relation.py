"""The relation module: what is it near? ("cat on the chair")"""

from torch import Tensor, nn

from crec_lab.batching.batch import Pairs, Regions
from crec_lab.models.backbone import ModuleScore
from crec_lab.models.fast.layers import (
    Attention,
    Match,
    NormScale,
    dot,
    linear,
    unscaled,
    weighted_sum,
)


class Relation(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.feature_norm, self.offset_norm = NormScale(channels), NormScale(5)
        self.encode = nn.Linear(channels + 5, width)
        self.match = Match(width, width)

    def neighbours(self, regions: Regions) -> Tensor:
        """v_j: what each neighbour looks like, and where it lies."""
        features = self.feature_norm(regions.context_features)
        return linear(self.encode, features, self.offset_norm(regions.context_offsets))

    def forward(self, regions: Regions, phrase: Tensor, pairs: Pairs) -> ModuleScore:
        """The neighbour that fits the phrase best decides. An empty slot scores 0."""
        visual, phrase = self.match(self.neighbours(regions), phrase)
        scores = dot(pairs.by_region(visual), pairs.by_expression(phrase)[:, None])
        scores = scores * pairs.by_region(regions.context_mask)
        best = scores.amax(dim=1)
        return ModuleScore(best, (scores == best[:, None]).float())


class AttendingRelation(Relation):
    """CM-Att-Erase's: the phrase attends to the neighbours, instead of taking the best one."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels, width)
        self.phrase_norm = NormScale(width)
        self.attention = Attention(width, width)

    def forward(self, regions: Regions, phrase: Tensor, pairs: Pairs) -> ModuleScore:
        neighbours = self.neighbours(regions)
        logits = self.attention([unscaled(neighbours)], self.phrase_norm(phrase), pairs)
        attention = logits.softmax(dim=1)
        visual, phrase = self.match(weighted_sum(attention, neighbours, pairs), phrase)
        return ModuleScore(dot(visual, pairs.by_expression(phrase)), attention)
