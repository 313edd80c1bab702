"""Random inputs, short enough to print."""

from random import Random

import torch
from torch import Tensor


def tenths(rng: Random, *shape: int, low: float = -1, high: float = 1) -> Tensor:
    count = torch.Size(shape).numel()
    return torch.tensor([round(rng.uniform(low, high), 1) for _ in range(count)]).view(shape)


def box(rng: Random) -> list[int]:
    return [rng.randint(0, 20), rng.randint(0, 20), rng.randint(5, 30), rng.randint(5, 30)]
