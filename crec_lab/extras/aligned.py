"""MAttNet, plus what a pretrained vision-language model knows. docs/features.md explains it."""

import torch.nn.functional as F
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.models.backbone import Output
from crec_lab.models.fast.fast_mattnet import FastMAttNet

MATCH_WEIGHT = 2.0  # β


class Aligned(FastMAttNet):
    """MAttNet's score plus β · cos(v, t), for a vision-language model's vectors v and t.

    The cosine has no parameter, so it cannot forget. `shapes` and `settings` are a `Backbone`'s.
    """

    reads_text_vectors = True

    def forward(self, batch: Batch) -> Output:
        output = super().forward(batch)
        match = MATCH_WEIGHT * cosine(batch, region_vectors(batch), batch.text_vectors)
        return output._replace(score=output.score + match, match=match)


def region_vectors(batch: Batch) -> Tensor:
    """v, in shape (regions, channels). With the features "labels+...", it follows the label."""
    return batch.regions.high[:, 0, -batch.text_vectors.shape[1] :]


def cosine(batch: Batch, regions: Tensor, texts: Tensor) -> Tensor:
    """cos(v, t) for each pair of the batch, from a vector for each region and each expression."""
    regions, texts = F.normalize(regions), F.normalize(texts)
    return (batch.pairs.by_region(regions) * batch.pairs.by_expression(texts)).sum(dim=1)
