"""The three modules on shared rows. One that a user has changed is called as it is instead."""

import torch
from torch import Tensor, nn

from crec_lab.batching.batch import Batch, Pairs
from crec_lab.data.geometry import NEIGHBOURS
from crec_lab.models.backbone import ModuleScore
from crec_lab.models.fast import fast_layers as layers
from crec_lab.models.fast.fast_layers import Scaled
from crec_lab.models.fast.unmodified import is_plain
from crec_lab.models.layers import Attention, NormScale
from crec_lab.models.location import Location
from crec_lab.models.relation import Relation
from crec_lab.models.subject import Subject


def subject(module: Subject, batch: Batch, phrase: Tensor) -> tuple[ModuleScore, Tensor]:
    regions, pairs = batch.regions, batch.pairs
    skipped: dict[str, type] = {"": Subject, "attention": Attention, "fuse": nn.Linear}
    skipped |= dict.fromkeys(("low_norm", "high_norm", "attribute_norm"), NormScale)
    if not all(is_plain(module.get_submodule(name), kind) for name, kind in skipped.items()):
        return module(*pairs.spread(regions, phrase))

    # Once per region: the attribute branch, and each cell's V = [NS(F); NS(A)].
    low = Scaled(layers.unit(regions.low), module.low_norm.scale)
    high = Scaled(layers.unit(regions.high), module.high_norm.scale)
    fused = torch.add(*layers.linear_terms(module.fuse, low, high))
    attributes = module.fuse_norm(fused.flatten(0, 1)).view_as(fused).relu()
    cells = [high, Scaled(layers.unit(attributes), module.attribute_norm.scale)]

    # Once per pair: look at the cells that the phrase is about.
    query = module.phrase_norm(phrase)
    attention = layers.attention_logits(module.attention, cells, query, pairs).softmax(dim=1)
    seen = [part.applied_to(layers.weighted_sum(attention, part.values, pairs)) for part in cells]
    score = layers.match_attended(module.match, torch.cat(seen, dim=-1), phrase, pairs)
    return ModuleScore(score, attention), pairs.by_region(module.classify(attributes.mean(dim=1)))


def location(module: Location, batch: Batch, phrase: Tensor) -> ModuleScore:
    if not is_plain(module, Location):
        return module(*batch.pairs.spread(batch.regions, phrase))
    box = module.box_norm(batch.regions.location)
    offsets = module.offset_norm(batch.regions.peer_offsets.flatten(1))
    where = module.encode(torch.cat([box, offsets], dim=1))
    score = layers.match(module.match, where, phrase, batch.pairs)
    return ModuleScore(score, attention=torch.ones_like(score)[:, None])


def relation(module: Relation, batch: Batch, phrase: Tensor) -> ModuleScore:
    regions, pairs = batch.regions, batch.pairs
    if not is_plain(module, Relation):
        return module(*pairs.spread(regions, phrase))
    slots = pairs.region[:, None] * NEIGHBOURS + torch.arange(NEIGHBOURS, device=phrase.device)
    rows = Pairs(slots.flatten(), pairs.expression.repeat_interleave(NEIGHBOURS))
    scores = layers.match(module.match, module.neighbours(regions).flatten(0, 1), phrase, rows)
    scores = scores.view(-1, NEIGHBOURS) * pairs.by_region(regions.context_mask)
    best = scores.amax(dim=1)
    return ModuleScore(best, attention=(scores == best[:, None]).float())
