"""The plain layers' arithmetic, done once a region or expression instead of once a pair."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crec_lab.batching.batch import Pairs
from crec_lab.models.fast.unmodified import is_plain
from crec_lab.models.layers import Attention, Match


class Scaled(NamedTuple):
    """scale ⊙ values, not yet multiplied out."""

    values: Tensor
    scale: Tensor | None = None

    def applied_to(self, x: Tensor) -> Tensor:
        return x if self.scale is None else x * self.scale


def unit(x: Tensor) -> Tensor:
    """x / ‖x‖ along the last axis. Zero stays zero."""
    return x * x.norm(dim=-1, keepdim=True).clamp(min=1e-12).reciprocal()


def linear_terms(layer: nn.Linear, *parts: Scaled) -> list[Tensor]:
    """One term per part; their sum is layer([γa ⊙ a; γb ⊙ b; ...]).

    Folding γ into the weights spares the frozen features a gradient.
    """
    weights = layer.weight.split([part.values.shape[-1] for part in parts], dim=1)
    biases = [None] * (len(parts) - 1) + [layer.bias]
    return [
        F.linear(part.values, part.applied_to(weight), bias)
        for part, weight, bias in zip(parts, weights, biases, strict=True)
    ]


def attention_logits(layer: Attention, slots: list[Scaled], phrase: Tensor, pairs: Pairs) -> Tensor:
    """W [v; q] is a term of the region plus a term of the phrase."""
    if is_plain(layer.hidden, nn.Linear):
        first, *others, of_phrase = linear_terms(layer.hidden, *slots, Scaled(phrase))
        hidden = pairs.by_region(sum(others, first))
        hidden = hidden.add_(pairs.by_expression(of_phrase)[:, None]).tanh_()
    else:
        visual = pairs.by_region(torch.cat([part.applied_to(part.values) for part in slots], -1))
        phrase = pairs.by_expression(phrase)[:, None].expand(-1, visual.shape[1], -1)
        hidden = layer.hidden(torch.cat([visual, phrase], dim=-1)).tanh()
    return layer.logit(hidden).squeeze(-1)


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


def match(layer: Match, visual: Tensor, phrase: Tensor, rows: Pairs) -> Tensor:
    """Each row goes through its MLP once. `rows` says which of them meet."""
    if not is_plain(layer, Match):
        return layer(rows.by_region(visual), rows.by_expression(phrase))
    visual, phrase = unit(layer.visual(visual)), unit(layer.phrase(phrase))
    return (rows.by_region(visual) * rows.by_expression(phrase)).sum(dim=-1)


def match_attended(layer: Match, seen: Tensor, phrase: Tensor, pairs: Pairs) -> Tensor:
    """What was seen depends on the phrase, so it has a row for each pair already."""
    each = torch.arange(len(seen), device=seen.device)
    return match(layer, seen, phrase, Pairs(each, pairs.expression))
