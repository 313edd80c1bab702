"""Many examples' gradients in one pass."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from crec_lab.batching.batch import Batch, Pairs, Regions
from crec_lab.data.vocabulary import PAD
from crec_lab.models.backbone import Signal
from crec_lab.models.fast.by_hand import node
from crec_lab.models.fast.by_hand.guard import Ready

GRADIENT_VALUES_AT_ONCE = 8_000_000


def gradients_by_hand(
    model: nn.Module, batch: Batch, signal: Signal, ready: Ready
) -> Iterator[dict[str, Tensor]]:
    every_pair = torch.arange(len(batch.pairs.region)).view(-1, len(batch.ids))
    for examples in torch.arange(len(batch.ids)).split(_at_once(model)):
        part = batch.only_pairs(every_pair[:, examples].flatten())._replace(
            **{name: getattr(batch, name)[examples] for name in ("ids", "replayed", "attributes")}
        )
        if found := node.example_gradients(part, signal, ready):
            yield {name: found[name] for name, _ in model.named_parameters()}
        else:
            yield from vectorised_gradients(model, part, signal)


def vectorised_gradients(
    model: nn.Module, batch: Batch, signal: Signal
) -> Iterator[dict[str, Tensor]]:
    parameters = {name: parameter.detach() for name, parameter in model.named_parameters()}

    def of_one(parameters: dict[str, Tensor], example: Batch) -> Tensor:
        return signal(functional_call(model, parameters, (example,)), example).sum()

    # Short expressions go together, which spares the LSTM most of their padding.
    lengths = batch.pairs.by_expression(batch.tokens)[: len(batch.ids)].count_nonzero(dim=1)
    for examples in lengths.argsort(stable=True).split(_at_once(model)):
        yield vmap(grad(of_one), in_dims=(None, 0))(parameters, _stacked(batch, examples))


def _at_once(model: nn.Module) -> int:
    return max(1, GRADIENT_VALUES_AT_ONCE // sum(p.numel() for p in model.parameters()))


def _stacked(batch: Batch, examples: Tensor) -> Batch:
    """Batches of one example each, along a new first axis."""
    every_pair = torch.arange(len(batch.pairs.region), device=batch.ids.device)
    own_pairs = every_pair.view(-1, len(batch.ids)).T[examples]
    flat, shape = batch.only_pairs(own_pairs.flatten()), own_pairs.shape
    rows = every_pair[: shape[1]].expand(shape)
    return Batch(
        ids=batch.ids[examples, None],
        replayed=batch.replayed[examples, None],
        attributes=batch.attributes[examples, None],
        regions=Regions(*(part.unflatten(0, shape) for part in flat.regions)),
        tokens=flat.tokens[:, (flat.tokens != PAD).any(dim=0)].unflatten(0, shape),
        images=batch.images[flat.image_of_expression].unflatten(0, shape),
        image_of_expression=rows,
        pairs=Pairs(rows, rows),
    )
