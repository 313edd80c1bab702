"""The exercises on a pretrained model."""

from random import Random

import torch.nn.functional as F
from torch import Tensor, tensor

from crec_lab.course.exercises.draws import tenths
from crec_lab.course.judging import Arguments, FunctionExercise

Weights = dict[str, Tensor]
BY_ROW = "Divide each row by its own length, which is x.norm(dim=1, keepdim=True)."
ALL_PAIRS = "Compare every text with every region, with `@` and `.T`."


def zero_shot_scores(texts: Tensor, regions: Tensor) -> Tensor:
    return F.normalize(texts) @ F.normalize(regions).T


def average_weights(pretrained: Weights, finetuned: Weights, share: float) -> Weights:
    return {name: pretrained[name].lerp(finetuned[name], share) for name in pretrained}


def _draw_vectors(rng: Random) -> Arguments:
    return tenths(rng, 2, 4) + 0.05, tenths(rng, 3, 4) + 0.05  # so that none has the length 0


def _draw_weights(rng: Random) -> Arguments:
    pretrained, finetuned = ({"w": tenths(rng, 2, 2), "b": tenths(rng, 2)} for _ in range(2))
    return pretrained, finetuned, rng.choice([0.0, 0.25, 0.6, 1.0])


EXERCISES = {
    "zero_shot_scores": FunctionExercise(
        zero_shot_scores,
        [(tensor([[2.0, 0], [0, 3]]), tensor([[3.0, 4], [0, 2], [-1, 0]]))],
        _draw_vectors,
        {
            f"Those are dot products, which favour long vectors. {BY_ROW}": lambda t, v: t @ v.T,
            "Only the texts have the length 1. Normalise the regions too.": (
                lambda t, v: F.normalize(t) @ v.T
            ),
            "Only the regions have the length 1. Normalise the texts too.": (
                lambda t, v: t @ F.normalize(v).T
            ),
            "Rows and columns are swapped. There should be a row for each text.": (
                lambda t, v: zero_shot_scores(v, t)
            ),
            f"That divides by the length of the whole matrix. {BY_ROW}": (
                lambda t, v: t @ v.T / (t.norm() * v.norm())
            ),
            f"That normalises the columns. {BY_ROW}": (
                lambda t, v: F.normalize(t, dim=0) @ F.normalize(v, dim=0).T
            ),
        },
        errors={"must match the size": f"{ALL_PAIRS} {BY_ROW}", "cannot be multiplied": ALL_PAIRS},
        trained=(0, 1),
        large=(tensor([[1.0, 2]] * 30), tensor([[2.0, 1]] * 30)),
    ),
    "average_weights": FunctionExercise(
        average_weights,
        [
            (
                {"w": tensor([0.0, 4]), "b": tensor([1.0])},
                {"w": tensor([8.0, 0]), "b": tensor([5.0])},
                0.25,
            )
        ],
        _draw_weights,
        {
            "The two models are swapped. With a share of 0, the result is pretrained.": (
                lambda old, new, share: average_weights(new, old, share)
            ),
            "That always takes half of each. Use the argument share.": (
                lambda old, new, _: average_weights(old, new, 0.5)
            ),
            "The two factors must add up to 1. Multiply pretrained by 1 - share.": (
                lambda old, new, share: {name: old[name] + share * new[name] for name in old}
            ),
            "The two factors add up to 1 already, so do not divide by 2.": (
                lambda *given: {name: w / 2 for name, w in average_weights(*given).items()}
            ),
        },
        errors={"and 'dict'": "A dict cannot be multiplied. Average its tensors one by one."},
    ),
}
