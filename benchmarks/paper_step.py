"""Prints the mean seconds of a step at the paper's sizes."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import crec_lab


def random_maps(image: object, boxes: np.ndarray) -> tuple[np.ndarray, ...]:
    rng = np.random.default_rng(0)
    return tuple(rng.random((len(boxes), 49, channels), np.float32) for channels in (1024, 2048))


class Timed(crec_lab.Joint):
    def step(self, batch: Any, update: Callable[[], None]) -> torch.Tensor:
        loss = super().step(batch, update)
        times.append(time.perf_counter())
        torch.manual_seed(len(times))  # the same batches, however a backbone draws its dropout
        return loss


backbone, device = sys.argv[1:]
everything = {"all": range(len(crec_lab.load_dataset("scenes").examples))}
benchmark = crec_lab.load_benchmark("scenes", features=random_maps, tasks=everything)
times: list[float] = []
crec_lab.run(
    Timed,
    benchmark,
    preset="paper",
    backbone=backbone,
    device=device,
    threads=1,
    epochs=4,
    checkpoint="last",
    reuse=False,
    progress=False,
)
print(np.diff(times).mean())
