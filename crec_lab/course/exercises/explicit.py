"""The exercises on the buffer, and on DMM's loss."""

from collections.abc import Callable
from random import Random

import torch
from torch import Tensor, tensor

from crec_lab import buffer, regularizers
from crec_lab.course.exercises.draws import tenths
from crec_lab.course.judging import LONG, Arguments, FunctionExercise


def keep_easiest(loss: Tensor, subject_weight: Tensor, tie_break: Tensor, count: int) -> list[int]:
    return buffer.rank(subject_weight * loss, tie_break)[:count].tolist()


def _draw_easiest(rng: Random) -> Arguments:
    weights = tensor(rng.sample([0.11, 0.23, 0.37, 0.47, 0.59, 0.71, 0.83], 7))
    loss, count = tenths(rng, 7, low=-0.6).relu(), rng.randint(1, 7)
    return loss, weights, tensor(rng.sample(range(7), 7)), count


def add_to_reservoir(kept: list[int], id: int, slot: int, capacity: int) -> list[int]:
    if len(kept) < capacity:
        return [*kept, id]
    return [id if at == slot else old for at, old in enumerate(kept)]


def _draw_reservoir(rng: Random) -> Arguments:
    id, *kept = rng.sample(range(10, 99), rng.randint(1, 5))
    return kept, id, rng.randint(0, 6 if len(kept) == 4 else len(kept)), 4


def dmm_loss(
    losses: Tensor, replayed: int, theta: Tensor, anchor: Tensor, stiffness: Tensor, strength: float
) -> Tensor:
    if not replayed:
        return losses.mean()
    held = strength * regularizers.penalty(theta, anchor, stiffness)
    return losses[:-replayed].mean() + losses[-replayed:].mean() + held


def _with_strength(change: Callable[[float], float]) -> Callable[..., Tensor]:
    return lambda *given: dmm_loss(*[*given[:-1], change(given[-1])])


def _draw_dmm(rng: Random) -> Arguments:
    replayed, theta = rng.choice([0, 1, 2, 4]), tenths(rng, 3)
    anchor, stiffness = (tenths(rng, 3), tenths(rng, 3, low=0)) if replayed else (None, None)
    return tenths(rng, 6, low=0), replayed, theta, anchor, stiffness, rng.choice([0.5, 3.0])


EXERCISES = {
    "dmm_loss": FunctionExercise(
        dmm_loss,
        [
            (tensor([1.0, 2, 3, 6]), 1, tensor([2.0, 1]), tensor([0.0, 1]), tensor([3.0, 5]), 10),
            (tensor([1.0, 3]), 0, tensor([2.0, 1]), None, None, 10),
        ],
        _draw_dmm,
        {
            "One mean over all rows gives the replayed rows too little weight. Take two means.": (
                lambda losses, k, *rest: losses.mean() + dmm_loss(0 * losses, k, *rest)
            ),
            "The replayed examples are the last rows, not the first.": (
                lambda losses, k, *rest: dmm_loss(losses.roll(-k), k, *rest)
            ),
            "The penalty is not multiplied by its strength.": _with_strength(lambda _: 1),
            "The penalty's factor ½ is missing.": _with_strength(lambda strength: 2 * strength),
            "That sums the examples' losses. Take the mean of the new, and that of the old.": (
                lambda losses, k, *rest: losses.sum() + dmm_loss(0 * losses, k, *rest)
            ),
            "The first mean includes the replayed rows. Take it over the new rows alone.": (
                lambda losses, k, *rest: (
                    dmm_loss(losses, k, *rest) + losses.mean() - losses[: len(losses) - k].mean()
                )
            ),
            "The penalty is missing.": _with_strength(lambda _: 0),
            "With nothing replayed, [-0:] takes every row again. Handle replayed == 0 first.": (
                lambda losses, k, *rest: dmm_loss(losses, k, *rest) * (1 if k else 2)
            ),
        },
        errors={
            "NoneType": (
                "In the first task, anchor and stiffness are None. Start with "
                "`if anchor is None: return losses.mean()`."
            ),
            "is ambiguous": "A tensor is neither true nor false. Ask `if anchor is None`.",
        },
        trained=(0, 2),
        large=(torch.ones(4), 2, *torch.ones(3, LONG), 1.0),
    ),
    "keep_easiest": FunctionExercise(
        keep_easiest,
        [
            (
                tensor([0.2, 0, 0.3, 0, 0.9]),
                tensor([0.9, 0.8, 0.2, 0.3, 0.5]),
                tensor([0, 4, 2, 3, 1]),
                3,
            ),
            (tensor([0.001, 0.002]), tensor([0.5, 0.5]), tensor([2000, 5]), 1),
        ],
        _draw_easiest,
        {
            "That ranks by the loss alone. M-EM's score is subject_weight * loss.": (
                lambda loss, weight, ties, count: keep_easiest(loss, weight**0, ties, count)
            ),
            "Equal scores stay in their given order. Put the lower tie_break first.": (
                lambda loss, weight, ties, count: keep_easiest(loss, weight, 0 * ties, count)
            ),
            "Among equal scores, the higher tie_break comes first. It should be the lower.": (
                lambda loss, weight, ties, count: keep_easiest(loss, weight, -ties, count)
            ),
            "That keeps the highest scores. Keep the lowest.": (
                lambda loss, weight, ties, count: keep_easiest(-loss, weight, ties, count)
            ),
            "That is every position. Keep the first count of them.": (
                lambda loss, weight, ties, _: keep_easiest(loss, weight, ties, len(loss))
            ),
            "Those are the scores. Return their positions.": (
                lambda loss, weight, _, count: (weight * loss).sort().values[:count]
            ),
            "Those are pairs of values. Sort the positions, with such a pair as the key.": (
                lambda loss, weight, ties, count: sorted(
                    zip((weight * loss).tolist(), ties.tolist(), strict=True)
                )[:count]
            ),
            "That sorts from the highest down. Keep the lowest.": (
                lambda loss, weight, ties, count: keep_easiest(-loss, weight, -ties, count)
            ),
            "tie_break is no part of the score. It decides only among equal scores.": (
                lambda loss, weight, ties, count: (weight * loss + ties).argsort()[:count]
            ),
        },
        errors={"is ambiguous": "The key of position k is two numbers: (score[k], tie_break[k])."},
        gives_positions=True,
    ),
    "add_to_reservoir": FunctionExercise(
        add_to_reservoir,
        [([7, 8, 9], 5, 1, 3), ([7, 8, 9], 5, 3, 3), ([7, 8], 5, 0, 3)],
        _draw_reservoir,
        {
            "While there is room, add the example and replace none.": (
                lambda kept, id, slot, _: [id if at == slot else old for at, old in enumerate(kept)]
            ),
            "A full buffer must not grow. There is room only while len(kept) < capacity.": (
                lambda kept, id, slot, capacity: add_to_reservoir(kept, id, slot, capacity + 1)
            ),
            "A slot beyond the buffer means that the example is not kept.": (
                lambda kept, id, slot, capacity: add_to_reservoir(
                    kept, id, slot % capacity, capacity
                )
            ),
        },
        errors={"IndexError": "The slots run from 0 to capacity - 1. A higher one keeps nothing."},
        gives_positions=True,
    ),
}
