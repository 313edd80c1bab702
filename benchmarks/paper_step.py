"""Prints the mean seconds of a step at the paper's sizes. It runs under any release."""

import sys
import time

import numpy as np

import crec_lab


def random_maps(image: object, boxes: np.ndarray) -> tuple[np.ndarray, ...]:
    rng = np.random.default_rng(0)
    return tuple(rng.random((len(boxes), 49, channels), np.float32) for channels in (1024, 2048))


backbone, device = sys.argv[1:]
everything = {"all": range(len(crec_lab.load_dataset("scenes").examples))}
benchmark = crec_lab.load_benchmark("scenes", features=random_maps, tasks=everything)
times: list[float] = []
crec_lab.run(
    "joint",
    benchmark,
    preset="paper",
    backbone=backbone,
    device=device,
    threads=1,
    epochs=4,
    checkpoint="last",
    reuse=False,
    progress=False,
    on_step=lambda *_: times.append(time.perf_counter()),
)
print(np.diff(times).mean())
