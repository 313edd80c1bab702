"""Explicit memory: how many examples each task may keep, and which (Algorithm 1)."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from crec_lab.batching.batch import Batch
from crec_lab.errors import InputError, require_choice
from crec_lab.models.backbone import Backbone
from crec_lab.models.modes import measuring
from crec_lab.models.wrappers import backbone_in

__all__ = ["quotas", "trim", "assess", "rank", "sample"]

SELECTIONS = ("low", "random", "high")
T = TypeVar("T")


def quotas(
    shares: Sequence[int], capacity: int, available: Sequence[int] | None = None
) -> list[int]:
    """Shares out a buffer's slots: K_i = K · M_i / Σ M_j (Algorithm 1, lines 7-8).

    Args:
        shares: M_i for each task, usually its number of examples.
        capacity: K, the number of slots.
        available: the most that each task can fill; by default its share.

    Returns:
        Each task's slots. The largest remainders are rounded up, so that the sum is K.
    """
    available = shares if available is None else available
    total = sum(shares)
    given = [
        min(capacity * share // total, most) for share, most in zip(shares, available, strict=True)
    ]
    for _ in range(min(capacity, sum(available)) - sum(given)):
        with_room = [task for task, most in enumerate(available) if given[task] < most]
        given[max(with_room, key=lambda task: capacity * shares[task] - given[task] * total)] += 1
    return given


def trim(rankings: list[list[T]], shares: Sequence[int], capacity: int) -> list[list[T]]:
    """Cuts each task's ranking to its quota (Algorithm 1, lines 9-17).

    Args:
        rankings: a list of ids for each task, with the best first.
        shares: usually the tasks' sizes.
        capacity: the number of ids to keep in all.

    Returns:
        The first ids of each ranking.
    """
    limits = quotas(shares, capacity, [len(ranking) for ranking in rankings])
    return [ranking[:limit] for ranking, limit in zip(rankings, limits, strict=True)]


def assess(model: Backbone, batches: Iterable[Batch]) -> dict[str, Tensor]:
    """Measures how well the model knows each example, in evaluation mode.

    Args:
        model: a backbone, which is left as it was.
        batches: such as `loader.batches(ids)`.

    Returns:
        Four tensors (examples,): "id", "loss" (the ranking loss ℓ), "subject_weight" (w_sub),
        and "random_rank", a permutation for breaking ties at random.
    """
    model, ids, losses, weights = backbone_in(model), [], [], []
    with measuring(model):
        for batch in batches:
            output = model(batch)
            ids.append(batch.ids)
            losses.append(model.ranking_loss(output.score))
            if output.module_weights is None:  # a backbone without modules
                weights.append(torch.ones_like(losses[-1]))
            else:
                weights.append(output.module_weights[: len(batch.ids), 0])
    if not ids:
        raise InputError("There are no batches. Pass loader.batches(ids), with an id or more.")
    columns = {"id": ids, "loss": losses, "subject_weight": weights}
    assessed = {name: torch.cat(column).cpu() for name, column in columns.items()}
    return assessed | {"random_rank": torch.randperm(len(assessed["id"]))}


def rank(score: Tensor, tie_break: Tensor, selection: str = "low") -> Tensor:
    """Orders examples by score. Ties are common, since many examples have a loss of exactly 0.

    Args:
        score: a tensor (examples,).
        tie_break: a tensor (examples,). Among equal scores, its lowest value comes first.
        selection: "low" puts the lowest score first, "high" the highest, and "random" any.

    Returns:
        A tensor (examples,) of positions in `score`.
    """
    require_choice("selection", selection, SELECTIONS)
    if selection == "random":
        return torch.randperm(len(score))
    order = tie_break.argsort(stable=True)
    return order[score[order].argsort(stable=True, descending=selection == "high")]


def sample(items: Sequence[T], count: int) -> list[T]:
    """Returns a list of at most `count` of the `items`, drawn at random without replacement."""
    return [items[position] for position in torch.randperm(len(items))[:count].tolist()]
