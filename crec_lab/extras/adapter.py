"""A pretrained match between words and pixels, with small adapters. See docs/features.md."""

from torch import Tensor, nn

from crec_lab.batching.batch import Batch
from crec_lab.config import Settings
from crec_lab.extras.aligned import MATCH_WEIGHT, cosine, region_vectors
from crec_lab.models.backbone import Backbone, Output, Shapes


class AdaptedMatch(Backbone):
    """β · cos(A(v), B(t)), for a vision-language model's vectors and two small adapters.

    A and B start as the identity, which gives the zero-shot model. Both count as the subject
    module. `shapes` and `settings` are a `Backbone`'s.
    """

    reads_text_vectors = True

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        size, rank = shapes.text_channels, settings.width
        self.subject = nn.ModuleDict({side: Adapter(size, rank) for side in ("region", "text")})

    def forward(self, batch: Batch) -> Output:
        regions, texts = region_vectors(batch), batch.text_vectors
        adapted = self.subject["region"](regions), self.subject["text"](texts)
        zero_shot = MATCH_WEIGHT * cosine(batch, regions, texts)
        return Output(MATCH_WEIGHT * cosine(batch, *adapted), match=zero_shot)


class Adapter(nn.Module):
    """x + U D x: a residual map of low rank, with U = 0 at the start."""

    def __init__(self, size: int, rank: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(size, rank, bias=False), nn.Linear(rank, size, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.up(self.down(x))
