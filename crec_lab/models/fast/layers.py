"""The building blocks that the three modules share."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crec_lab.batching.batch import Pairs


def unit(x: Tensor) -> Tensor:
    """x / ‖x‖ along the last axis. Zero stays zero."""
    return x * x.norm(dim=-1, keepdim=True).clamp(min=1e-12).reciprocal()


class Scaled(NamedTuple):
    """scale ⊙ unit, not yet multiplied out."""

    unit: Tensor
    scale: Tensor


def unscaled(x: Tensor) -> Scaled:
    return Scaled(x, x.new_ones(x.shape[-1]))


class NormScale(nn.Module):
    """NS(x) = γ ⊙ x / ‖x‖, which puts inputs of very different sizes on one footing."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((size,), 20.0))

    def forward(self, x: Tensor) -> Scaled:
        return Scaled(unit(x), self.scale)


def linear_terms(layer: nn.Linear, *parts: Scaled) -> list[Tensor]:
    """One term per part; their sum is layer([γa ⊙ a; γb ⊙ b; ...]).

    A term of the region and a term of the phrase can each be computed once and added per pair.
    Folding γ into the weights spares the frozen features a gradient.
    """
    weights = layer.weight.split([len(part.scale) for part in parts], dim=1)
    biases = [None] * (len(parts) - 1) + [layer.bias]
    return [
        F.linear(part.unit, weight * part.scale, bias)
        for part, weight, bias in zip(parts, weights, biases, strict=True)
    ]


def linear(layer: nn.Linear, *parts: Scaled) -> Tensor:
    first, *others = linear_terms(layer, *parts)
    return sum(others, first)


def weighted_sum(attention: Tensor, values: Tensor, pairs: Pairs) -> Tensor:
    """Sums values (regions, slots, size) over the slots, with each pair's own attention."""
    slots = values.shape[1]
    if slots == 1:
        return attention * pairs.by_region(values[:, 0])
    # With little to share, a copy per pair is cheap. GPUs lack some of embedding_bag's kernels.
    if len(pairs.region) == len(values) or not values.is_cpu:
        return (attention[:, None] @ pairs.by_region(values))[:, 0]
    rows = pairs.region[:, None] * slots + torch.arange(slots, device=values.device)
    weights = attention.to(values.dtype)
    return F.embedding_bag(rows, values.flatten(0, 1), mode="sum", per_sample_weights=weights)


class RowNorm(nn.BatchNorm1d):
    """BatchNorm over all leading axes. A single row has no spread, so it uses the running one."""

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        if len(rows) > 1:
            return super().forward(rows).view_as(x)
        return F.batch_norm(
            rows, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        ).view_as(x)


class Dropout(nn.Dropout):
    """Cuts each 64-bit random number into four, which on a CPU is several times faster."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        if not x.is_cpu:
            return super().forward(x)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64, device=x.device)
        draws = bits.random_(-(2**63), None).view(torch.int16)[: x.numel()].view(x.shape)
        kept = draws >= int((self.p - 0.5) * 2**16)
        return x * kept.to(x.dtype).div_(1 - self.p)


class Attention(nn.Module):
    """Att: a logit for each slot of a region, given a phrase."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(size + width, width)
        self.logit = nn.Linear(width, 1)

    def forward(self, slots: list[Scaled], phrase: Scaled, pairs: Pairs) -> Tensor:
        *of_region, of_phrase = linear_terms(self.hidden, *slots, phrase)
        hidden = pairs.by_region(sum(of_region[1:], of_region[0]))
        hidden += pairs.by_expression(of_phrase)[:, None]
        return self.logit(hidden.tanh_()).squeeze(-1)


class Match(nn.Module):
    """Embeds both sides as unit vectors, so that their dot product is the cosine."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.visual = _mlp(size, width)
        self.phrase = _mlp(width, width)

    def forward(self, visual: Tensor, phrase: Tensor) -> tuple[Tensor, Tensor]:
        return unit(self.visual(visual)), unit(self.phrase(phrase))


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=-1)


def _mlp(size: int, width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(size, width),
        RowNorm(width),
        nn.ReLU(),
        Dropout(0.1),
        nn.Linear(width, width),
        RowNorm(width),
    )
