"""The exercises on boxes and on the model's loss."""

import torch
from torch import Tensor, tensor

from crec_lab.course.exercises.draws import box, tenths
from crec_lab.course.judging import LONG, FunctionExercise
from crec_lab.data import boxes

Box = list[int]


def _overlap(a: Box, b: Box) -> int:
    width, height = _sides(a, b)
    return max(0, width) * max(0, height)


def _sides(a: Box, b: Box) -> list[int]:
    return [min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) for i in (0, 1)]


def _areas(a: Box, b: Box) -> int:
    return a[2] * a[3] + b[2] * b[3]


def _unclipped_iou(a: Box, b: Box) -> float:
    width, height = _sides(a, b)
    return width * height / (_areas(a, b) - width * height)


def _as_if_corners(box: Box) -> Box:
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def ranking_loss(right: Tensor, region: Tensor, expression: Tensor, margin: float) -> Tensor:
    return (margin + region - right).relu() + (margin + expression - right).relu()


EXERCISES = {
    "iou": FunctionExercise(
        boxes.iou,
        [
            ([0, 0, 4, 2], [2, 1, 4, 2]),
            ([0, 0, 2, 2], [3, 3, 2, 2]),
            ([1, 1, 4, 4], [2, 2, 1, 2]),
            ([0, 0, 2, 2], [1, 3, 2, 2]),
            ([0, 0, 2, 2], [3, 1, 2, 2]),
            ([0, 5, 2, 3], [1, 2, 2, 4]),
            ([5, 0, 3, 2], [2, 1, 4, 2]),
        ],
        lambda rng: (box(rng), box(rng)),
        {
            "The sum of the two areas counts the intersection twice. Subtract it once.": (
                lambda a, b: _overlap(a, b) / _areas(a, b)
            ),
            "Boxes that lie apart give a negative side. Clip each side at 0.": _unclipped_iou,
            "Two negative sides make a positive area. Clip each side at 0, not their product.": (
                lambda a, b: _unclipped_iou(a, b) * (_sides(a, b)[0] * _sides(a, b)[1] > 0)
            ),
            "That divides by the first box's area. Divide by the union.": (
                lambda a, b: _overlap(a, b) / (a[2] * a[3])
            ),
            "A box's right edge is x + width, and its bottom y + height.": (
                lambda a, b: (
                    _overlap(*map(_as_if_corners, (a, b)))
                    / (_areas(a, b) - _overlap(*map(_as_if_corners, (a, b))))
                )
            ),
            "Only one side is clipped at 0. Boxes can lie apart in either direction.": (
                lambda a, b: _unclipped_iou(a, b) * (_sides(a, b)[0] > 0)
            ),
            "That is the area covered by both. Divide by the union.": _overlap,
        },
    ),
    "ranking_loss": FunctionExercise(
        ranking_loss,
        [(tensor([0.9, 0.5, 0.2]), tensor([0.1, 0.45, 0.4]), tensor([0.2, 0.0, 0.3]), 0.1)],
        lambda rng: (tenths(rng, 4), tenths(rng, 4), tenths(rng, 4), rng.choice([0.25, 0.55])),
        {
            "The sign is reversed: the loss should fall as the right score rises.": (
                lambda s, r, e, m: ranking_loss(-s, -r, -e, m)
            ),
            "One max around the sum lets an easy pair cancel a hard one. Give each its own.": (
                lambda s, r, e, m: (2 * m + r + e - 2 * s).relu()
            ),
            "The max(0, ·) is missing, so the loss goes negative.": (
                lambda s, r, e, m: 2 * m + r + e - 2 * s
            ),
            "Return one loss for each example, not their mean.": (
                lambda *given: ranking_loss(*given).mean()
            ),
            "The margin is missing.": lambda s, r, e, _: ranking_loss(s, r, e, 0),
            "That is the wrong region's term alone. Add the wrong expression's.": (
                lambda s, r, _, m: (m + r - s).relu()
            ),
            "Both terms use wrong_region. The second needs wrong_expression.": (
                lambda s, r, _, m: ranking_loss(s, r, r, m)
            ),
        },
        errors={"is ambiguous": "Python's max cannot compare tensors. Use .clamp(min=0)."},
        trained=(0, 1, 2),
        large=(*torch.ones(3, LONG), 0.1),
    ),
}
