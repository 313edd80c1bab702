"""The exercises on a memory that consists of sums."""

from random import Random

import torch
from torch import Tensor, tensor

from crec_lab.course.exercises.draws import tenths
from crec_lab.course.judging import Arguments, FunctionExercise

A, B = tensor([[2.0, 1], [1, 1]]), tensor([[3.0, 1], [1, 0]])
X, Y = tensor([[1.0, 0], [1, 1], [0, 2]]), tensor([[2.0, 1], [1, 0], [0, 3]])
NO_PRODUCT = "Each product has one row for each word: x.T @ x and x.T @ y."


def add_examples(a: Tensor, b: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return a + x.T @ x, b + x.T @ y


def ridge_regression(a: Tensor, b: Tensor, ridge: float) -> Tensor:
    return torch.linalg.solve(a + ridge * torch.eye(len(a)), b)


def _draw_examples(rng: Random) -> Arguments:
    x, y = tenths(rng, 4, 3, low=0, high=2).round(), tenths(rng, 4, 2)
    return (x.T @ x).flip(0, 1), tenths(rng, 3, 2), x, y


def _draw_sums(rng: Random) -> Arguments:
    *_, x, y = _draw_examples(rng)
    return (x.T @ x + torch.eye(3)).double(), (x.T @ y).double(), rng.choice([0.5, 2.0, 3.0])


EXERCISES = {
    "add_examples": FunctionExercise(
        add_examples,
        [(A, B, X, Y)],
        _draw_examples,
        {
            "That drops the old sums, and with them the earlier tasks. Add to a and b.": (
                lambda a, b, x, y: add_examples(0 * a, 0 * b, x, y)
            ),
            "That takes the batch's mean, so small batches count too much. Keep plain sums.": (
                lambda a, b, x, y: (a + x.T @ x / len(x), b + x.T @ y / len(x))
            ),
            "Return a first, then b.": lambda *given: add_examples(*given)[::-1],
        },
        errors={"must match the size": NO_PRODUCT, "cannot be multiplied": NO_PRODUCT},
    ),
    "ridge_regression": FunctionExercise(
        ridge_regression,
        [(A.double(), B.double(), 2.0)],  # as in training, where the sums are large
        _draw_sums,
        {
            "That adds ρ to every entry. It belongs on the diagonal alone: see torch.eye.": (
                lambda a, b, ridge: ridge_regression(a + ridge, b, 0)
            ),
            "ρ is missing. Without it, a word that never occurs leaves A with no inverse.": (
                lambda a, b, _: ridge_regression(a, b, 0)
            ),
            "That ignores the argument ridge.": lambda a, b, _: ridge_regression(a, b, 1),
            "That multiplies by the matrix, not by its inverse. See torch.linalg.solve.": (
                lambda a, b, ridge: (a + ridge * torch.eye(len(a))) @ b
            ),
            "`*` and `/` work entry by entry. Use torch.linalg.solve, or an inverse and @.": (
                lambda a, b, ridge: (a + ridge * torch.eye(len(a))).reciprocal() @ b
            ),
        },
        errors={"must match the size": "`*` and `/` work entry by entry. See torch.linalg.solve."},
    ),
}
