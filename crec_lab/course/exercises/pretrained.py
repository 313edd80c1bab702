"""The exercises on a pretrained model."""

from collections.abc import Iterator
from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor, nn, tensor

from crec_lab.course.exercises.draws import tenths
from crec_lab.course.judging import Arguments, Exercise, FunctionExercise, PropertyExercise

Weights = dict[str, Tensor]
BY_ROW = "Apply F.normalize(x, dim=1) to both before the product, and divide by nothing after it."
ALL_PAIRS = "Compare every text with every region, with `@` and `.T`."


def zero_shot_scores(texts: Tensor, regions: Tensor) -> Tensor:
    return F.normalize(texts) @ F.normalize(regions).T


class LowRank(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        down, up = nn.Linear(inputs, rank, bias=False), nn.Linear(rank, outputs, bias=False)
        nn.init.zeros_(up.weight)
        super().__init__(down, up)


def faults_of_adapter(kind: type[nn.Module]) -> Iterator[str]:
    """A layer has random weights, so the check asks for its properties and not for its numbers."""
    inputs, outputs, rank = 7, 5, 2
    adapter, x = kind(inputs, outputs, rank), torch.randn(9, inputs)
    weights = list(adapter.parameters())
    if (count := sum(map(torch.numel, weights))) != rank * (inputs + outputs):
        yield (
            f"LowRank({inputs}, {outputs}, {rank}) has {count} parameters, but D and U have "
            f"{rank * (inputs + outputs)}. Keep only two nn.Linear in self, with bias=False and "
            "with rank values between them. A plain tensor counts only as an nn.Parameter."
        )
    if getattr(change := adapter(x), "shape", None) != (len(x), outputs):
        yield "forward must return a tensor (n, outputs). Apply D to x, and then U to the result."
    if change.any():
        yield "It changes the model before any training. In __init__, set U's weight to zero."
    if not change.requires_grad or not torch.cat(_gradients(change, weights)).any():
        yield "Its gradients are zero, so it cannot learn. Only one matrix may start at zero."
    if max(map(torch.linalg.matrix_rank, weights)) < rank:
        yield "One matrix must start with random values. Equal values would stay equal."
    for weight in weights:
        nn.init.normal_(weight)
    if not adapter(x).any():
        yield "It stays zero whatever it learns. Set U to zero in __init__, and not in forward."
    if not torch.allclose(adapter(-x), -adapter(x)):
        yield "It is not linear, so it is no change of the frozen matrix. Remove the activation."


def _gradients(change: Tensor, weights: list[nn.Parameter]) -> list[Tensor]:
    return [g.flatten() for g in torch.autograd.grad(change.sum(), weights, materialize_grads=True)]


def average_weights(pretrained: Weights, finetuned: Weights, share: float) -> Weights:
    return {name: pretrained[name].lerp(finetuned[name], share) for name in pretrained}


def _draw_vectors(rng: Random) -> Arguments:
    return tenths(rng, 2, 4) + 0.05, tenths(rng, 3, 4) + 0.05  # so that none has the length 0


def _draw_weights(rng: Random) -> Arguments:
    pretrained, finetuned = ({"w": tenths(rng, 2, 2), "b": tenths(rng, 2)} for _ in range(2))
    return pretrained, finetuned, rng.choice([0.0, 0.25, 0.6, 1.0])


EXERCISES: dict[str, Exercise] = {
    "LowRank": PropertyExercise(
        LowRank,
        faults_of_adapter,
        {
            "before Module.__init__": "Start __init__ with super().__init__().",
            "must match the size": "Return only the added term, without x.",
            "cannot be multiplied": "D goes from inputs to rank, and then U from rank to outputs.",
        },
    ),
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
